"""Planning and running a training job, without Ray."""
