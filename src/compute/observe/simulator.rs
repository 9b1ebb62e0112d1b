//! `--check=deep`: tells of what Oclgrind writes into its log, each finding once and at the user's own lines.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    fs::File,
    io::Read,
    path::PathBuf,
    rc::Rc,
};

use crate::{
    compute::{
        command::Command,
        gate::Observer,
        report::{Report, Reporter},
        schedule::{Event, Listener, Queue, Scheduler},
    },
    error::{Error, Location},
};

pub struct Simulator {
    log: PathBuf,
    /// Opened once Oclgrind has made it.
    file: RefCell<Option<File>>,
    /// The latest launch of each kernel, by its name, which is all that a finding says of it.
    launches: RefCell<HashMap<Rc<str>, Launched>>,
    /// The kind and the lines of each finding that has been told.
    told: RefCell<BTreeSet<(String, Vec<String>)>>,
    reporter: Reporter,
}

struct Launched {
    /// The user's line for each of those that the compiler was given.
    lines: Rc<[Location]>,
    place: Option<Location>,
    frame: Option<u64>,
}

/// One message of Oclgrind's: a heading, and then lines that are indented.
#[derive(Default)]
struct Finding<'a> {
    what: &'a str,
    kernel: &'a str,
    /// Such as "work-item (1,0,0)". A race has two, and a line and a column for each.
    culprits: Vec<String>,
    positions: Vec<(usize, u32)>,
}

fn findings(log: &str) -> Vec<Finding<'_>> {
    let mut all: Vec<Finding<'_>> = Vec::new();
    for line in log.lines().filter(|line| !line.trim().is_empty()) {
        let (Some(detail), Some(last)) = (line.strip_prefix('\t'), all.last_mut()) else {
            // The addresses are the simulator's own, and mean nothing to the user.
            let what = line.split_once(" address 0x").map_or(line, |(what, _)| what);
            all.push(Finding { what, ..Finding::default() });
            continue;
        };
        if let Some(kernel) = detail.strip_prefix("Kernel:") {
            last.kernel = kernel.trim();
        } else if let Some(position) = detail.strip_prefix("At line ") {
            let mut numbers = position.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
            last.positions.extend(numbers.next().map(|line: u32| (line as usize, numbers.next().unwrap_or(1))));
        } else if let Some((_, ids)) = detail.split_once(" Global").filter(|_| !detail.starts_with(' ')) {
            last.culprits.extend(ids.split_whitespace().next().map(|id| format!("work-item {id}")));
        }
    }
    all
}

impl Simulator {
    pub fn new(log: PathBuf, reporter: Reporter) -> Self {
        let (file, launches, told) = Default::default();
        Self { log, file, launches, told, reporter }
    }

    fn news(&self) -> String {
        let (mut file, mut bytes) = (self.file.borrow_mut(), Vec::new());
        *file = file.take().or_else(|| File::open(&self.log).ok());
        let _ = file.as_mut().map(|file| file.read_to_end(&mut bytes));
        String::from_utf8_lossy(&bytes).into()
    }

    fn tell(&self, Finding { what, kernel, culprits, positions }: Finding<'_>) {
        let launches = self.launches.borrow();
        let launch = launches.get(kernel);
        let locate = |&(line, column): &(usize, u32)| {
            let mut location = launch?.lines.get(line.checked_sub(1)?)?.clone();
            location.column = location.column.map(|first| first + column.saturating_sub(1));
            Some(location)
        };
        let places: Vec<Location> = positions.iter().filter_map(locate).collect();
        // Whichever of two racers was first, it is the same race.
        let mut lines: Vec<_> = places.iter().map(Location::to_string).chain([kernel.into()]).collect();
        lines.sort();
        // A line that adds to a value races both as it reads and as it writes.
        let kind = what.find("data race").map_or(what, |start| &what[start..]);
        if !self.told.borrow_mut().insert((kind.into(), lines)) {
            return;
        }
        let mut error = Error::new(what.to_lowercase()).at(places.first().cloned());
        if !kernel.is_empty() {
            error = error.within(format_args!("kernel '{kernel}'"));
        }
        let second_place = places.get(1).filter(|second| second.to_string() != places[0].to_string());
        error = match (&culprits[..], second_place) {
            ([first, second], Some(place)) => error.with_note(format!("by {first}, and by {second} at {place}")),
            ([_, ..], _) => error.with_note(format!("by {}", culprits.join(" and "))),
            _ => error,
        };
        if let Some(Launched { place: Some(place), frame, .. }) = launch {
            let frame = frame.map(|frame| format!(", in frame {frame}")).unwrap_or_default();
            error = error.with_note(format!("launched at {place}{frame}"));
        }
        self.reporter.tell(Report::Finding(error));
    }
}

impl Observer for Simulator {
    fn sending(&self, scheduler: &Scheduler, _: &Queue, command: &Command<'_>) {
        let Command::Launch(launch) = command else { return };
        let (kernel, place, frame) = (launch.kernel(), scheduler.place(), scheduler.frame());
        self.launches.borrow_mut().insert(kernel.name().clone(), Launched { lines: kernel.lines(), place, frame });
    }

    fn sent(&self, _: &Event) {}
}

impl Listener for Simulator {
    fn finished(&self, _: &Event) {
        for finding in findings(&self.news()) {
            self.tell(finding);
        }
    }
}
