def part_at_fault(*arguments):  # TEMPORARY
    return arguments
