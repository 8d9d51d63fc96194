"""Every number that ``vote`` rests on, with its reason. The manual names the tables on which they were chosen."""

# Verdicts. The cut that finds errors best is half the F1 that can be reached, which is about 2/3.
UNSURE_FROM, REMOVED_FROM, RELABELLED_FROM = 0.2, 1 / 3, 2 / 3
LEAST_RATIO = 1.5  # a parcel must be this much likelier under another class; being rare is no evidence
CONTESTED_ODDS = 0.6  # a class whose second label is this common beside its first has no label to trust
LEAST_OBSERVED = 1 / 3  # of what the median parcel shows; with less, no label is removed
UNDECIDED_SCORE = 0.5  # the highest score of a parcel that one of those three rules protects
USUAL_SCORE = 0.05  # given when nothing can be learnt: the share of wrong labels in a typical register
FEWEST_TO_MODEL, FEWEST_TO_JUDGE = 3, 5  # parcels in a class; with fewer, leaving one out leaves no class
MIXED_PIXELS = 0.5  # a lone pixel is often mixed, and offers 1 / (1 + this) of a field's evidence

# Cost. More of any of these takes longer and finds hardly more.
VOTES_BY_ROUND = (16, 10, 10, 10, 20, 20, 20)  # trees that vote on each parcel
AVERAGED_ROUNDS = 3  # the last ones, whose mean makes the verdicts steady from seed to seed
STEPS = 2  # of EM in a round
BAGS, FOLDS, UNSEEN_ONE_IN = 240, 10, 3  # a tree leaves out a third of the bags; the other classifiers one fold
TRAINING_PARCELS, TRAINING_PER_CLASS, TRAINING_PIXELS = 10_000, 30, 8_000
MODELLED_CLASSES = 300
COMPONENTS, LANDMARKS = 32, 256
VALUES_PER_TASK = 1_000_000  # bounds the memory of one thread

# The classifiers.
OTHER_UNIT = 30  # a column that varies this much less than its band is in another unit
WHITENING_FLOOR = 0.3  # keeps the weakest components, which are sensor noise, from ruling the kernel
RIDGE = 0.1  # light, since the landmarks already smooth
DEGREES_OF_FREEDOM = 8  # tails heavy enough for an unmasked cloud
POOLED_SCATTER = 2.0  # parcels per axis that each class borrows from all, so that a small one has a shape
SPHERICAL_SCATTER, SPHERICAL_FLOOR = 0.3, 1e-3  # keep a covariance invertible
DAMPING = 15  # log odds beyond which a density is not to be believed
FOREST_FLOOR, RIDGE_FLOOR = 0.02, 0.05  # a few dozen trees cannot show a smaller share

# Calibration.
USUAL_WEIGHTS = (0.7, 0.6, 0.27)  # of the forest, the ridge and the discriminant, on unchanged real tables
WEIGHT_SPREAD, OFFSET_SPREAD = 0.3, 0.4  # any wider, and calibration would explain away the noise
UNSEEN_FORMS = 28  # a class of this many parcels has shown half its forms

# The noise model.
FIRST_NOISE, FIRST_FACTOR = 0.6, 2.5  # EM must start from too much noise, since too little confirms itself
INERTIA = 0.45  # of the last estimate, so that the classifiers can follow
DEPTHS, SLOPES = (1.5, 1.9, 6), (0.7, 1.0, 1.5)  # overlap fades slowly in a continuum, and fast across a valley
DEPTH_VARIANCE = 15  # few parcels look deep by chance
SLOPE_SPREAD, LEVEL_SPREAD = 0.3, 0.7  # how far a pair's calibration may be off, in logarithms
SHARED_SLOPES_BELOW = 1.3  # pairs that are deeper than this slope implies cannot be one cluster cut in two
FLOOR_TILT = 0.15  # without it, a low slope would pass for the floor of every noisy pair
USUAL_NOISE, NOISE_SPREAD = 0.05, 1.3  # the log-normal prior on each pattern of errors: from 0.4% to 60%
PATTERN_SPREAD = 0.45  # how far an ordinary pair lies from the patterns, in logarithms
EXCEPTIONAL_CLASSES, EXCEPTIONAL_FROM = 0.25, 0.03  # the share of classes with a confusion of their own, and its odds
EXCEPTIONAL_PAIRS = 5  # the weight of that prior
HIDDEN_FACTOR, HIDDEN_NOISE = 1.5, 0.04  # real errors prefer atypical parcels, so the cores understate them

# Look-alike classes, with evidence in nats.
DISTINCT_ODDS = 3  # a smaller difference is real in a large table, but settles no parcel
DISTINCT_EVIDENCE = 4.5  # about p = 0.01 for one class, after the choice of the best cut
DISTINCT_SHARE = 0.3  # of the evidence that a perfect separation would give; enough for small classes
RECOGNISED_EVIDENCE = 7  # that the two together differ from the rest
MOSTLY = 0.8  # a class whose large parcels do not resemble its twin is a class of its own

# Near copies.
COPY_NEIGHBOURS = 10  # linkage chains these into larger clumps
REFERENCE_RANK, REFERENCE_SHARE = 32, 1 / 80  # neighbours that lie beyond any one field
COPY_DISAGREEMENT, CLUMP_DISAGREEMENT = 0.25, 0.5  # of labels, as a share of that among reference neighbours
CLUMPED_SHARE = 0.2  # of parcels with a copy, from which a table counts as points from fields
GROUND_METRES = 1000  # parcels further apart do not share a polygon or a farmer's slip
LARGEST_CLUMP = 0.1  # of a class, so that leaving one out leaves the class

# Covers in no class.
NOVEL_RADII, NOVEL_DISTANCE = 3.5, 1.2  # far beside both the class's spread and the table's
MODE_PARCELS, MODE_REACH = 5, 0.5  # this many far parcels with one label, this near each other, are a second mode

# Wrong pixels.
FEWEST_PIXELS = 4  # a smaller parcel has no core to differ from
APART, APART_FACTORS = 4.0, (1.5, 6)  # robust deviations of the log distance, kept between these factors
NEGLIGIBLE_DISTANCE = 0.2  # of the table's spread; nearer pixels do no harm
OUTVOTED = 1.2  # the margin over the label's votes; lying apart is the stricter test
SMALLEST_REST = 0.25  # of a parcel; if less would stay, its label is the question
