//! The answers to requests whose decision has failed or come too late.
//!
//! Such a request passes with a warning. But it must not undo what Keelhold did earlier.

use super::request::Payload;
use super::{Context, Decision, Request, eviction};

impl Decision {
    pub fn unjudged(why: &str) -> Self {
        Self {
            notices: vec![format!("Keelhold did not judge this request: {why}")],
            ..Self::default()
        }
    }
}

pub fn validate_without_judging(context: Context, request: &Request, why: &str) -> Decision {
    match &request.payload {
        Payload::Eviction(asked) if context.options.drains => {
            eviction::answer_without_judging(context, request, asked, why.into())
        }
        _ => Decision::unjudged(why),
    }
}
