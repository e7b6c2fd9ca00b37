"""`tf.unknown` in variables: values that a plan cannot know, and an apply gets."""
