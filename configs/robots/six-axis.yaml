mjcf: six-axis.xml       # Beside this file.
hand: flange             # The last body of the arm.
tip: [0, 0, 0.09]        # What must get to the goal, in that body's frame.
base: [0.85, 0.749, 0.4] # Where the root body stands.
