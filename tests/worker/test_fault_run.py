"""A small version of benchmarks/faults.py, which makes the assertions about each submission."""

from benchmarks import faults


def test_no_submission_is_lost_stuck_or_charged_twice(tmp_path):
    outcome = faults.run(tmp_path, submissions=60, team_count=10, kills=5, seed=0, lease_seconds=4)
    assert outcome["right scores"] == 60
    assert outcome["kills"] == dict.fromkeys(faults.VICTIMS, 1)
    assert outcome["uploads sent again"] > 0
