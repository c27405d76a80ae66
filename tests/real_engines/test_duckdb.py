"""The measure for the other engines."""

from tests.real_engines import story


def test_each_action_does_the_work_that_the_story_says(warehouse):
    warehouse.build(**story.MODELS)
    for step in story.STEPS:
        step.apply(warehouse)
    warehouse.assert_right()
    story.assert_compared_and_verified(warehouse)
