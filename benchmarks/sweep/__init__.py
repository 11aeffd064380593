"""Every public method, at three sizes and on awkward inputs, beside the call that a user would make otherwise."""
