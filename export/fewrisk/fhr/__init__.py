"""From raw fetal heart rate traces to features, and from a model on them to a monitor."""
