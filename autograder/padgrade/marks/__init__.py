"""The store of facts about a class, and the one function that turns them into marks."""
