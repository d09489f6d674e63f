"""What both kinds of export do with a bundle: list its files, size it up, and put it in place."""
