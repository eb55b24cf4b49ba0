//! Every check can fail, and none fails a correct provider.

use sayso_conformance::{Fault, Format, Runner, Status, Style, Subject};

use crate::guide::Careful;
use crate::{faulty, run};

#[test]
fn the_correct_fake_passes_every_check() {
    let report = run(&Subject::fake(|fake| fake), "*");
    let is_clean = report
        .findings()
        .iter()
        .all(|finding| finding.status() == Status::Pass);
    assert!(is_clean, "{}", Format::Text.render(&[report]));
}

#[test]
fn each_check_fails_with_each_of_its_faults() {
    let mut missed = Vec::new();
    for check in Subject::fake(|fake| fake).checks() {
        assert!(!check.faults().is_empty(), "{} has no fault", check.id());
        for name in check.faults() {
            let report = run(&faulty(name.parse().unwrap()), check.id());
            let finding = &report.findings()[0];
            // The watchdog would fail any check, and so proves nothing about this one.
            if finding.status() != Status::Fail || finding.message().contains("watchdog") {
                missed.push(format!("with {name}: {finding}"));
            }
        }
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

#[test]
fn each_fault_has_a_check() {
    let checks = Subject::fake(|fake| fake).checks();
    for fault in Fault::ALL {
        assert!(
            checks
                .iter()
                .any(|check| check.faults().contains(&fault.name())),
            "{fault}"
        );
    }
}

fn assert_harmless(styles: &'static [Style]) {
    let subject = Subject::fake(move |fake| {
        styles
            .iter()
            .fold(fake, |fake, style| fake.with_style(*style))
    });
    let report = run(&subject, "*");
    let is_clean = report
        .findings()
        .iter()
        .all(|finding| matches!(finding.status(), Status::Pass | Status::Unsupported));
    assert!(is_clean, "{styles:?}\n{}", Format::Text.render(&[report]));
}

#[test]
fn no_harmless_style_fails_a_check() {
    Style::ALL.chunks(1).for_each(assert_harmless);
}

#[test]
fn nor_do_all_styles_together() {
    assert_harmless(Style::ALL);
}

#[test]
fn no_style_hides_an_ignored_denial() {
    for &style in Style::ALL
        .iter()
        .filter(|style| **style != Style::OffersNoRefusal)
    {
        let subject =
            Subject::fake(move |fake| fake.with_style(style).with_fault(Fault::IgnoresDenial));
        let report = run(&subject, "approval.deny-does-not-run");
        assert_eq!(report.findings()[0].status(), Status::Fail, "{style}");
    }
}

#[test]
fn an_adapter_with_shell_approvals_alone_is_conformant() {
    let subject = Subject::new("careful", |stage| Careful {
        model: stage.model(),
    });
    let report = run(&subject.with_virtual_time(), "*");
    assert!(report.is_conformant());
    let status = |id| report.finding(id).unwrap().status();
    assert_eq!(status("approval.deny-does-not-run"), Status::Pass);
    assert_eq!(status("approval.deny-does-not-write"), Status::Unsupported);
}

#[test]
fn declaring_no_approvals_does_not_make_a_provider_conformant() {
    assert!(!run(&faulty(Fault::DeclaresNoApprovals), "*").is_conformant());
}

#[test]
fn a_failed_should_leaves_the_provider_conformant() {
    let report = Runner::new().run(&faulty(Fault::HidesContent)).unwrap();
    assert_eq!(
        report.finding("shown.write-is-whole").unwrap().status(),
        Status::Fail
    );
    assert!(report.is_conformant() && report.is_success());
}
