"""Each way in which users keep labelled images."""
