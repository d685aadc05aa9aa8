//! What is true of a workload, whatever the policies make of it.
//!
//! A [`Subject`] is a workload together with the facts that several rules need: whether it is a
//! controller, how each container elects a leader ([`Program`]), and whether two of its pods may
//! overlap. [`Constraints`] says where its pods fit, and [`underway`] whether it is rolling out.

mod coverage;
mod election;
mod overlap;
mod prospects;
mod rivals;
mod role;
mod room;
mod subject;
mod underway;

pub use coverage::{Coverage, Keepers, Upkeep};
pub use election::{Election, Program};
pub use election::{
    SCRIPT_SEPARATORS, Vocabulary, WORDS_BEFORE_SHELL, is_shell_wrapper, is_shutdown_delay,
    parse_bool, shell_ending, split_flag,
};
pub use overlap::SecondPod;
pub use prospects::{budgets_waiting_for, role_holders};
pub use role::Served;
pub use room::{
    Constraints, has_room_for_replacement, quota_against_replacement, quota_against_surge,
    room_for, room_without, selects_own_pods, spreads_own_pods,
};
pub use subject::Subject;
pub use underway::underway;
