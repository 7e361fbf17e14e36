"""The part of a diagnosis that runs beside the answer. It is never told what is right."""
