//! The main job: unsafe shapes, leader election, budgets, and deletes in mid-rollout.

mod budgets;
mod deletes;
mod flags;
mod shapes;
