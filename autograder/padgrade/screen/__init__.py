"""`padgrade open`: the staff's screen, as web pages on this machine.

Every view calls `class_marks`, which hashes `submitted/` and checks each row, so no mark is stale.
Each form sends a digest of what its page showed, and nothing is saved if that has changed. A
marker's key is checked inside the transaction, so marking needs no lock and goes on beside `grade`.
The gradebook is checked at the start, every 20 seconds and before marks leave. A dropped sheet is
kept as it came, in `sheets/ASSIGNMENT/PLATFORM/`, until a newer one or a much newer download comes.
"""
