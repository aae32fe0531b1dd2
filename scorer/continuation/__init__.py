"""The continuation task: which hit on the next layer belongs to the same particle?"""
