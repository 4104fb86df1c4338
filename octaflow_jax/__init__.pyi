from .analysis.study import analyze as analyze
from .biomarkers.measures import measure as measure
from .datasets.description import DataSet as DataSet
from .demonstration import demo as demo
from .errors import InputError as InputError
from .evaluation import Evaluation as Evaluation
from .evaluation import evaluate as evaluate
from .experiments import Experiment as Experiment
from .experiments import configure as configure
from .experiments import run_experiment as run_experiment
from .inference.model import Model as Model
from .inference.model import Prediction as Prediction
from .inference.model import load_model as load_model
from .inference.published import convert as convert
from .io import ReadOptions as ReadOptions
from .io import read_scan as read_scan
from .prediction import predict as predict
from .preparation import prepare as prepare
from .runs import train as train
from .simulation.cortex import simulate_pair as simulate_pair
from .simulation.deband import simulate_odt as simulate_odt
from .simulation.retina import simulate_retina as simulate_retina
from .synthesis import deband as deband
from .synthesis import simulate as simulate
from .training.config import Config as Config

__version__: str
