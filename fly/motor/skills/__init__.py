"""The five shipped skills. Beside each is the protocol that tests it."""
