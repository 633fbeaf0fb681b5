"""The motor neurons of the nerve cord move the legs, the wings or the jump muscles."""
