//! The results of `cl.stage`, by everything that they were computed from.

use std::{cell::RefCell, collections::BTreeMap, path::PathBuf, rc::Rc};

use super::Portable;
use crate::{
    compute::Savepoint,
    data::{Digest, Graph},
};

/// Something that a stage learnt from the outside. Its result stands only while asking again gives the same.
#[derive(Clone)]
pub struct Dependency {
    pub lookup: Lookup,
    /// The fingerprint of the answer.
    pub answer: Digest,
    /// The file that asked, which code paths are relative to.
    pub caller: Option<PathBuf>,
    /// Whether it was asked by a module that the stage was loading.
    pub is_within_load: bool,
}

#[derive(Clone)]
pub enum Lookup {
    /// A function of `cl`, by name.
    Call(&'static str, Graph<Portable>),
    /// `require` found a file that had not been run. The answer is its code, with all that the code can reach.
    ModuleFile(String),
    /// `require` gave a module.
    Module(String),
}

/// An object among a stage's results.
#[derive(Clone)]
pub enum Product {
    /// One of the views in the stage's savepoint.
    Memory(usize),
    Made(Portable),
    /// Something that the stage was given or had captured, by the order in which its inputs are walked.
    Given(usize),
}

pub struct Stage {
    pub name: String,
    pub inputs: Digest,
    pub dependencies: Vec<Dependency>,
    pub results: Graph<Product>,
    /// Nothing that a script does to a result reaches this.
    pub memories: Savepoint,
    /// The state of `math.random` before and after, if it drew numbers or set the seed.
    pub random: Option<[[u64; 4]; 2]>,
}

struct Entry {
    stage: Rc<Stage>,
    /// The version of the script that last used it, and whether that was at its top level.
    used: (u64, bool),
}

/// The results under each name, oldest first.
#[derive(Default)]
pub struct StageCache(RefCell<BTreeMap<String, Vec<Entry>>>);

impl StageCache {
    /// The results that these inputs have given, newest first. They differ in their dependencies.
    pub fn candidates(&self, name: &str, inputs: &Digest) -> Vec<Rc<Stage>> {
        let all = self.0.borrow();
        let stages = all.get(name).into_iter().flatten().rev().map(|entry| &entry.stage);
        stages.filter(|stage| stage.inputs == *inputs).cloned().collect()
    }

    /// Notes that a version uses a result. Frames keep only their last for each name, or they would pile up.
    pub fn using(&self, stage: Rc<Stage>, version: u64, at_top_level: bool) {
        let mut all = self.0.borrow_mut();
        let entries = all.entry(stage.name.clone()).or_default();
        let was_at_top_level = entries.iter().any(|e| Rc::ptr_eq(&e.stage, &stage) && e.used == (version, true));
        entries.retain(|e| !Rc::ptr_eq(&e.stage, &stage) && e.used != (version, false));
        entries.push(Entry { stage, used: (version, at_top_level || was_at_top_level) });
    }

    pub fn forget(&self, stage: &Rc<Stage>) {
        if let Some(entries) = self.0.borrow_mut().get_mut(&stage.name) {
            entries.retain(|entry| !Rc::ptr_eq(&entry.stage, stage));
        }
    }

    pub fn forget_before(&self, version: u64) {
        self.keep_versions(|used| used >= version);
    }

    /// Drops what failed versions made, but for the last one's: the fix that follows can use those.
    pub fn forget_between(&self, running: u64, failed: u64) {
        self.keep_versions(|used| used <= running || used >= failed);
    }

    fn keep_versions(&self, is_kept: impl Fn(u64) -> bool) {
        self.0.borrow_mut().retain(|_, entries| {
            entries.retain(|entry| is_kept(entry.used.0));
            !entries.is_empty()
        });
    }
}
