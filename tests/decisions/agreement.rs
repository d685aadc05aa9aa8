//! The rules, the webhook and the simulation agree on generated clusters.
//!
//! Each agreement says: where one of them answers this, a command must answer that. The second half is a case, so a
//! failure is printed as a file for tests/cases.

mod apply;
mod cluster;
mod drain;
mod objects;
mod trial;

use crate::seeded;
use cluster::Cluster;
use proptest::prelude::*;
use proptest::test_runner::{TestError, TestRunner};
use serde_json::Value;
use std::cell::RefCell;
use std::collections::BTreeMap;
use test_support::case::Want;
use trial::{Command, Trial};

struct Agreement {
    says: &'static str,
    when: fn(&Trial) -> bool,
    run: Command,
    /// As in a case's header.
    want: fn() -> Value,
}

impl Agreement {
    fn check(&self, trial: &Trial) -> Result<(), TestCaseError> {
        let want: Want = serde_json::from_value((self.want)()).unwrap();
        want.check(trial.report(self.run)).map_err(|fault| {
            let case = trial.as_case(self.says, self.run, &(self.want)());
            TestCaseError::fail(format!("{fault:#}\n\n{case}"))
        })
    }
}

fn assert_all_hold(agreements: &[Agreement], clusters: impl Strategy<Value = Cluster>) {
    let mut runner = TestRunner::new(ProptestConfig {
        max_shrink_iters: 100,
        ..seeded::config(40)
    });
    let unexercised = agreements.iter().map(|agreement| (agreement.says, 0));
    let exercised = RefCell::new(BTreeMap::from_iter(unexercised));
    let outcome = runner.run(&clusters, |cluster| {
        let trial = Trial::of(cluster);
        for agreement in agreements {
            if (agreement.when)(&trial) {
                *exercised.borrow_mut().get_mut(agreement.says).unwrap() += 1;
                agreement.check(&trial)?;
            }
        }
        Ok(())
    });
    if let Err(TestError::Fail(reason, _) | TestError::Abort(reason)) = outcome {
        panic!("{reason}");
    }
    let exercised = exercised.into_inner();
    println!("clusters for each agreement: {exercised:#?}");
    assert!(
        exercised.values().all(|clusters| *clusters > 0),
        "an agreement was never put to the test"
    );
}
