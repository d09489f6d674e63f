"""The kinds of grammar that users write (`specs`), and a front end that lowers each kind to IR."""
