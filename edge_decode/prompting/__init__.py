"""From messages to the tokens of a prompt, and all the words that we add to one."""
