"""The paper that reacher starts from: its Table I, and measuring that again."""
