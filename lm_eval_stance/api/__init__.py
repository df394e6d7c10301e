"""One function for each job. A command only parses its options, calls one, and prints.

Each imports slow libraries only once it is called, so that a mistake is refused at once.
"""
