"""From float weights to small integers: observe the inputs, balance the channels, round."""
