"""The lessons' exercises. `built_in` lists them; importing this package alone loads none."""
