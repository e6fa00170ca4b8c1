"""The slow path of the stored system `second_look`. The workspace holds its fingerprint, so do not edit it."""

from solvi_workbench.data import refunds


def second_look(case):
    return refunds.request(int(case["request_id"][2:]))[1], 0.9
