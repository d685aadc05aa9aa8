//! When a certificate is renewed, and which authorities are trusted meanwhile.

use jiff::Timestamp;
use keelhold::internals::model::Duration;
use keelhold::internals::pki::{Credentials, Profile, expiry, next_bundle, trusts};

fn profile() -> Profile {
    Profile {
        names: vec!["hook.ns.svc".into(), "127.0.0.1".into()],
        lifetime: Duration::minutes(30),
        authority_lifetime: Duration::minutes(300),
    }
}

fn at(minutes: i64) -> Timestamp {
    Duration::minutes(minutes).after("2026-01-01T00:00:00Z".parse().unwrap())
}

fn fresh() -> Credentials {
    Credentials::default()
        .renewed(&profile(), at(0))
        .unwrap()
        .unwrap()
}

#[test]
fn the_leaf_and_then_the_authority_are_renewed_at_two_thirds() {
    let first = fresh();
    assert!(first.renewed(&profile(), at(19)).unwrap().is_none());
    let second = first.renewed(&profile(), at(20)).unwrap().unwrap();
    assert!(second.authority == first.authority && second.certificate != first.certificate);
    assert_eq!(expiry(&second.certificate), Some(at(50)));
    let third = second.renewed(&profile(), at(200)).unwrap().unwrap();
    assert!(third.authority != first.authority && third.certified_key().is_ok());
}

#[test]
fn any_damaged_or_foreign_part_is_mended() {
    let (good, other) = (fresh(), fresh());
    for damaged in Credentials::FILES {
        for replacement in [
            String::from("junk"),
            other
                .files()
                .find(|(name, _)| *name == damaged)
                .unwrap()
                .1
                .clone(),
        ] {
            let read = |name: &str| {
                if name == damaged {
                    replacement.clone()
                } else {
                    good.files().find(|file| file.0 == name).unwrap().1.clone()
                }
            };
            let mended = Credentials::from_files(read)
                .renewed(&profile(), at(1))
                .unwrap()
                .expect(damaged);
            assert!(
                mended.renewed(&profile(), at(1)).unwrap().is_none(),
                "{damaged}"
            );
        }
    }
}

#[test]
fn both_authorities_are_trusted_until_the_change_has_settled() {
    let (old, new) = (fresh().authority, fresh().authority);
    let both = next_bundle(&old, &new, true).unwrap();
    assert!(trusts(&both, &old) && trusts(&both, &new));
    assert_eq!(next_bundle(&both, &new, false), None);
    let last = next_bundle(&both, &new, true).unwrap();
    assert!(trusts(&last, &new) && !trusts(&last, &old));
    assert_eq!(next_bundle(&last, &new, true), None);
}
