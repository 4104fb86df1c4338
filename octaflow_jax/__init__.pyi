from .errors import InputError as InputError
from .inference.model import Model as Model
from .inference.model import Prediction as Prediction
from .inference.model import load_model as load_model
from .inference.published import convert as convert
from .prediction import predict as predict

__version__: str
