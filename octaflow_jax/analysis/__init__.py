"""From a folder of retinal scans to masks, a table and a report. `study.analyze` joins it all."""
