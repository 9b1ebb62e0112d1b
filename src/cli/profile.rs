//! `--profile` and `--trace`: where the time went.

use std::{collections::BTreeMap, sync::Mutex};

use clhost::{Sample, SampleKind};
use serde_json::json;

use super::{args::Run, listing::table, reports::write_file, screen};

/// A trace holds no more than this, which is about what Perfetto opens with ease.
const MOST_TRACED: usize = 1_000_000;

#[derive(Clone, Copy, Default)]
struct Total {
    calls: usize,
    seconds: f64,
    bytes: usize,
}

#[derive(Default)]
struct Record {
    totals: BTreeMap<(SampleKind, String), Total>,
    traced: Vec<Sample>,
}

pub struct Profile {
    traces: bool,
    record: Mutex<Record>,
}

fn kind_name(kind: SampleKind) -> String {
    format!("{kind:?}").to_lowercase()
}

impl Profile {
    pub fn new(run: &Run) -> Self {
        Self { traces: run.trace.is_some(), record: Mutex::default() }
    }

    pub fn add(&self, sample: Sample) {
        let Ok(mut record) = self.record.lock() else { return };
        let own = (sample.kind, sample.name.clone());
        record.totals.entry(own.clone()).or_default().calls += 1;
        // A stage's row is the device's time on its commands, not the script's time in its function.
        if sample.kind != SampleKind::Stage {
            for key in [own].into_iter().chain(sample.stage.clone().map(|stage| (SampleKind::Stage, stage))) {
                let total = record.totals.entry(key).or_default();
                total.seconds += sample.seconds;
                total.bytes += sample.bytes;
            }
        }
        if self.traces && record.traced.len() < MOST_TRACED {
            record.traced.push(sample);
        }
    }

    /// Shows the table and writes the trace, as the options ask.
    pub fn report(&self, run: &Run) -> anyhow::Result<()> {
        let Record { totals, traced } =
            self.record.lock().map(|mut record| std::mem::take(&mut *record)).unwrap_or_default();
        if run.profile {
            screen::say(summary(totals).trim_end());
        }
        let Some(path) = &run.trace else { return Ok(()) };
        if traced.len() == MOST_TRACED {
            screen::say(&format!("the trace holds only the first {MOST_TRACED} commands"));
        }
        write_file(path, &trace(&traced))
    }
}

fn summary(totals: BTreeMap<(SampleKind, String), Total>) -> String {
    let mut totals: Vec<_> = totals.into_iter().collect();
    let is_stage = |kind: SampleKind| kind == SampleKind::Stage;
    totals.sort_by(|((a, _), x), ((b, _), y)| is_stage(*a).cmp(&is_stage(*b)).then(y.seconds.total_cmp(&x.seconds)));
    let whole: f64 = totals.iter().filter(|((kind, _), _)| !is_stage(*kind)).map(|(_, total)| total.seconds).sum();
    let row = |((kind, name), Total { calls, seconds, bytes }): ((SampleKind, String), Total)| {
        let share = if whole > 0.0 { format!("{:5.1}%", 100.0 * seconds / whole) } else { String::new() };
        let rate = if seconds > 0.0 { format!("{:8.1}", bytes as f64 / seconds / 1e9) } else { String::new() };
        vec![
            kind_name(kind),
            name,
            format!("{calls:8}"),
            format!("{:11.3}", seconds * 1e3),
            share,
            format!("{bytes:15}"),
            rate,
        ]
    };
    let heading = ["", "", "   calls", "  device ms", " share", "          bytes", "    GB/s"].map(String::from).into();
    let untimed = if whole == 0.0 && !totals.is_empty() { "this driver gives no times" } else { "" };
    table(&[heading].into_iter().chain(totals.into_iter().map(row)).collect::<Vec<_>>()) + untimed
}

/// Chrome's trace event format, in microseconds.
fn trace(samples: &[Sample]) -> String {
    let (mut tracks, mut events) = (Vec::<&str>::new(), Vec::new());
    for Sample { kind, name, stage, track, start, seconds, bytes, .. } in samples {
        let thread = tracks.iter().position(|known| known == track).unwrap_or(tracks.len()) + 1;
        if thread > tracks.len() {
            tracks.push(track);
            events.push(
                json!({ "ph": "M", "name": "thread_name", "pid": 1, "tid": thread, "args": { "name": track } })
                    .to_string(),
            );
        }
        let event = json!({
            "ph": "X", "name": name, "cat": kind_name(*kind), "pid": 1, "tid": thread,
            "ts": start.max(0.0) * 1e6, "dur": seconds * 1e6, "args": { "bytes": bytes, "stage": stage },
        });
        events.push(event.to_string());
    }
    format!("{{\"traceEvents\": [\n{}\n]}}\n", events.join(",\n"))
}
