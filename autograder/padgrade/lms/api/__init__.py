"""Fetch work from Canvas and Moodle, and send marks back, through their APIs.

A `Listing` is what the platform said of one user. Once an assignment has any, they are its class.
`platform-roster.json` only grows, so nobody's id changes. A push stores what it means to send
before it sends. So after a kill, that mark is known as ours, and a new receipt shows that the
feedback arrived: the id of our latest comment in Canvas, or the time of the last save in Moodle.
A throttled request is repeated. No other failed PUT is, since Canvas would add its comment again.
"""
