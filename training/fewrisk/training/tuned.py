"""Every prior and budget that was chosen by experiment, with its reason.

One set serves all tables. docs/results.md says on which data they were chosen.
"""

# Features

# A number is flat in this share of each tail, so that one wild value cannot steer a fit.
FLAT_TAIL = 0.025
# A number has one ramp, and one more for being among this many of the strongest columns.
RANKS_WITH_ANOTHER_RAMP = 16, 8, 3
# Any number gets this many ramps once a quadratic term has this z², which noise gives 1 time in 80.
CURVED_RAMPS, CURVATURE_STATISTIC = 4, 6.3
# More ramps than this outgrow a microcontroller, so such a table's curves get fewer.
MOST_RAMPS, THRIFTY_CURVED_RAMPS = 400, 2
# Gaps get a flag, and rare levels an indicator, from this z². Weaker ones cost more than they say.
FLAG_STATISTIC = 2.0
COMMON_LEVELS, MOST_LEVELS, RARE_LEVEL_SHARE = 32, 64, 0.01
# The heights of a gap's flag and of an even indicator, beside a number of about unit variance.
GAP_HEIGHT, INDICATOR_HEIGHT = 1.6, 1.7
# Columns compete for steps with a rival of this log Bayes factor, which noise does not reach.
STEP_EVIDENCE, STEP_VARIANCE, LEAST_STEP_SHARE = 20.0, 3.0, 0.01
# A tail or level stands out when its log Bayes factor passes this, plus the log of those tried.
SLAB_EVIDENCE = 2.0
SLAB_RESIDUAL_EVIDENCE = 5.0  # It is used if the other terms leave this log Bayes factor.
SLAB_VARIANCE = 9.0  # A group that stands out may have hundreds of times the odds.
# Of a table with many hundreds of columns, the strongest are kept: twice the events, within these.
FEWEST_COLUMNS, MOST_COLUMNS = 200, 500
FEWEST_COLUMNS_OF_WIDE = 100  # With few rows, most of the next hundred are strong by luck alone.

# The kernel

CONSTANT_DEVIATION = 5.0  # Wide enough for any prevalence.
# Prior medians where a linear model explains half of the deviance, and the power of that share
# with which they change: a weak signal wants a far smaller linear term.
LINEAR_VARIANCE, BROWNIAN_VARIANCE, RBF_VARIANCE = (1.2, 0.0), (1.5, 0.25), (3.5, 0.25)
BURDEN_DEVIATION = 0.4  # In log odds, over the rows. Wider ones cost accuracy with 200 rows.
CLEAR_SKEWNESS = 0.5  # A flag counts less towards a burden when its skewness is under about this.
SMALL_BURDEN = 0.5  # A sum with a lower deviation than this gets less, in proportion.
LENGTH_SCALE = 0.7  # The attended features have a total variance of 1.
NUGGET = 0.3  # Noise at the centres, so that close ones do not take large opposite weights.
ROWS_A_CENTRE = 3  # No centre is a patient.
# Prior deviations of log variances, of log weights of columns, and of the centres' moves.
SCALE_DEVIATION, RELEVANCE_DEVIATION, CENTRE_DEVIATION = 1.5, 0.8, 0.75
# A weak signal narrows those priors, since tuning then fits noise. Many events make up in part.
MANY_EVENTS = 150
TRACE_WEIGHT = 0.25  # Titsias's whole penalty, 1, made the RBF term too smooth.
TUNING_STEPS, TUNING_RATE = 8, 0.3  # The early stop is itself a regulariser.

# Budgets. A Newton step costs rows times features squared.

MOST_CELLS = 1e7  # Rows times features that one learner holds.
TUNING_COST, FEWEST_TUNING_ROWS, MOST_TUNING_ROWS = 3e7, 600, 3000  # The rows are of each class.

# The branches

BOUNDARY_FOCUS = 1.0  # The last branch draws majority rows by this power of their risk.
# Between branches, the deviation of the log variance of each term, and of each column. A weak
# signal narrows it, as it does the priors.
BRANCH_DEVIATION = 2.0
VARIANCE_RANK = 5  # The frozen deviation is then typically within 5% of the exact one.

# IDEM

# The hidden layer has a weight for each ramp and unit. This many in all fit a microcontroller.
HIDDEN_UNITS, MOST_HIDDEN_WEIGHTS = (16, 32), 6000
EMBEDDING_SIZE, LEVEL_EMBEDDING_SIZE = 8, 2
ROWS_A_CLASS = 32  # In each batch of pairs.
ATTENTION_PENALTY = 0.002
ATTENTION_RATE = 0.02  # With 100 events or more; fewer cannot support as large a move.
INPUT_NOISE = 1.5  # With 15 events. Without it, the encoder learns its own rows by heart.
SIAMESE_STEPS_ALONE, SIAMESE_STEPS = (40, 100), 20  # Beside the GP, more steps change nothing.
JOINT_STEPS, JOINT_ROWS, JOINT_RATE, JOINT_DECAY = 200, 128, 0.02, 0.3

# Terms fitted to what the kernel leaves: the trees, IDEM's embedding, and the modifiers

# They are tried from this many events, where the kernel explains less, and more, than this share
# of the deviance. With fewer, held-out rows kept them only by luck.
FEWEST_EVENTS, STRONG_SIGNAL = (1000, 50), 0.12
# With fewer, the embedding learned its rows by heart, and added nothing beside the trees.
EVENTS_A_RAMP = 3
# The share of the kernel's latent that each learns anew. Trees that only add to it cannot undo a
# smooth guess at a sharp cut.
REPLACED = {"trees": 0.3, "embedding": 0.0, "modifiers": 0.0}
TERM_SHARES = 0.1, 2.0  # Both are stopped early, so a strong one can deserve more than its whole.
LEAST_GAIN = 1.0  # In standard errors of the held-out log loss.
# Half as many trees lose 0.007 of average precision on fresh folds, and more gain nothing.
TREES, TREE_DEPTH, TREE_RATE, LEAF_PENALTY = 32, 5, 0.25, 1.0
CUTS_A_COLUMN, COLUMNS_A_SPLIT, ROWS_A_TREE = 64, 12, 600
# The prior variance of a curve's change over one deviation of its modifier, beside the curve's own.
MODIFIER_VARIANCE = 0.35
# The most by which the time stretches or shrinks a curve. With the largest share, it is then flat.
MOST_STRETCH = 1 / TERM_SHARES[1]
MODIFIER_CANDIDATES = 6  # Among all columns, the score test's winner was often noise.

# Repeated rows

SHARED_BY_ROWS = 0.75  # A patient's rows differ, so even with one outcome each adds a little.

# Calibration

# The prior slope where the latent explains none, and all, of the held-out deviance. The kernel's
# priors make a strong signal too timid, and ten events cannot show by how much.
EXPECTED_SLOPES, SLOPE_DEVIATION = (0.9, 1.9), 0.3
TIMID_EVENTS = 20  # With more, that rise falls as the root of their number.
LEAST_SLOPE = 0.05  # A model that fails on held-out rows is flattened, never inverted.

# Stated directions

STATED_STATISTIC = 4.0  # A stated column starts with the attention that this z² would earn.

# Other sites' models

# The chance that a source holds here before any local row is seen, and that of one which failed on
# its own rows. From the last, a source proves a model that the local rows alone are too few for.
SOURCE_BELIEF, UNPROVEN_SOURCE_BELIEF, CONFIRMED_SOURCE = 0.8, 0.2, 0.95
# Prior deviations of the sources' common slope, and of each weight over the root of its share.
SOURCE_SLOPE_DEVIATION, SOURCE_SHARE_DEVIATION = 0.35, 0.25
SOURCE_SIZE_POWER = 0.75  # A source's share follows its events, but its site differs all the same.
# The share of its variance that the kernel keeps beside a source: the prior median, and the
# deviation of its log.
SITE_VARIANCE, SITE_VARIANCE_DEVIATION = 0.14, 1.0
CHANCE_STATISTIC = 4.0  # Sources with no larger z² on their own rows leave the kernel all of it.
STRONG_SOURCE = 2.0  # Under this variance of its log odds, sites differ less in proportion.
# A learner takes as many of the sources' ramps as it has itself, or these. That bounds its size.
FEWEST_ADDED_RAMPS = 16
LEAST_INTERACTION = 0.05  # The error in log odds, after curves alone, that earns a perceptron.
