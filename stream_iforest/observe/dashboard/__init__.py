"""The live page: `board` remembers the output topics, `view` picks what to show of them."""
