from .accuracy.assessment import assess_map as assess_map
from .cleaning.estimator import LabelCleaner as LabelCleaner
from .cleaning.pelletier.proximity import outlier_scores as outlier_scores
from .errors import InputError as InputError
from .imagery.blocks import BlockRunner as BlockRunner
from .imagery.opening import open_cube as open_cube
from .mapping.classification import classify as classify
from .model.storage import load_model as load_model
from .model.storage import save_model as save_model
from .model.training import train_model as train_model
from .parcels.rasterizing import rasterize_parcels as rasterize_parcels
from .parcels.reading import read_parcels as read_parcels
from .pipeline.inspection import inspect_inputs as inspect_inputs
from .pipeline.mapping import write_map as write_map
from .pipeline.plots import plot_map as plot_map
from .pipeline.plots import plot_parcel as plot_parcel
from .pipeline.plots import plot_profiles as plot_profiles
from .pipeline.run import run as run
from .samples.cleaning import clean_samples as clean_samples
from .samples.reading import read_samples as read_samples
from .samples.sampling import extract_samples as extract_samples
from .samples.writing import write_samples as write_samples
from .studies.catalog import run_study as run_study
from .studies.synthetic import synthetic_table as synthetic_table
from .trees.c45 import C45Classifier as C45Classifier
from .trees.ensembles import BaggedC45 as BaggedC45
from .trees.ensembles import BoostedC45 as BoostedC45
from .trees.ensembles import DecorateC45 as DecorateC45
from .trees.ensembles import SubspaceC45 as SubspaceC45

__version__: str

from .accuracy.design import design_sample as design_sample
from .pipeline.run import check as check
