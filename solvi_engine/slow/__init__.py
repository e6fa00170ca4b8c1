"""System 2, the slow path: typed questions and the model back ends that answer them."""
