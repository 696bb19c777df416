"""Trains the agent on its own physics, and judges it in Gymnasium's."""

import gymnasium
import numpy as np

from common import Library, Stopwatch, picture, require, show

agent, watch = Library("agent.dl"), Stopwatch()
with watch:
    history = [agent.practise() for _ in range(300)]


def play(seed: int) -> int:
    world = gymnasium.make("CartPole-v1")
    state, steps, has_ended = world.reset(seed=seed)[0], 0, False
    while not has_ended:
        state, _, has_fallen, is_out_of_time, _ = world.step(int(agent.lean([state])[0] > 0))
        steps, has_ended = steps + 1, has_fallen or is_out_of_time
    return steps


steps = np.mean([play(seed) for seed in range(100)])
show("dlc", f"{steps:.1f} steps, in the mean of 100 episodes", watch)
with picture(size=(6, 3)) as axes:
    axes.plot(history)
    axes.set(xlabel="updates, of 64 episodes each", ylabel="mean steps")
require(steps >= 475, "475 of 500 steps")
