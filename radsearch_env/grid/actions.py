"""What a detector on the grid can do."""

from enum import IntEnum


class Action(IntEnum):
    UP = 0
    DOWN = 1
    LEFT = 2
    RIGHT = 3
    STOP = 4


# Plain forms for compiled code. The steps are indexed by action.
STOP = int(Action.STOP)
STEP_X = (0, 0, -1, 1)
STEP_Y = (1, -1, 0, 0)
