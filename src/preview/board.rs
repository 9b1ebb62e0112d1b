//! The latest of everything that a page shows. Posting replaces, so a slow reader misses news and holds nobody up.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use clhost::{Output, OutputData};
use parking_lot::{Condvar, Mutex, MutexGuard};
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::mesh;

const LOG_LINES: usize = 500;
const LINE_BYTES: usize = 4000;

/// Something, and when it was posted on the board's own clock.
pub struct Dated<T> {
    pub revision: u64,
    pub item: T,
}

#[derive(Default)]
pub struct Posts {
    /// Of the last post.
    pub revision: u64,
    pub topics: BTreeMap<&'static str, Dated<Json>>,
    pub log: VecDeque<Dated<Json>>,
    /// In the order that they first came. None is ever removed, so an index names one for good.
    pub outputs: Vec<Arc<Output>>,
    /// A record is shown as its members, but for those that make up a mesh. This has the record of each, by the member's name.
    pub records: BTreeMap<String, Arc<Output>>,
    /// Whether the names, types, shapes or options of the outputs have changed since they were last posted.
    is_list_stale: bool,
    /// How many pages are open.
    pub pages: usize,
}

#[derive(Default)]
pub struct Board {
    posts: Mutex<Posts>,
    pub changed: Condvar,
}

impl Posts {
    fn date<T>(&mut self, item: T) -> Dated<T> {
        self.revision += 1;
        Dated { revision: self.revision, item }
    }

    /// Says whether it is news.
    fn post(&mut self, topic: &'static str, item: Json) -> bool {
        let is_news = self.topics.get(topic).is_none_or(|old| old.item != item);
        if is_news {
            let dated = self.date(item);
            self.topics.insert(topic, dated);
        }
        is_news
    }
}

impl Board {
    pub fn read(&self) -> MutexGuard<'_, Posts> {
        self.posts.lock()
    }

    pub fn post(&self, topic: &'static str, item: &impl Serialize) {
        if self.posts.lock().post(topic, json!(item)) {
            self.changed.notify_all();
        }
    }

    pub fn log(&self, kind: &str, text: &str) {
        let text = text.strip_suffix('\n').unwrap_or(text);
        let kept = &text[..text.floor_char_boundary(LINE_BYTES)];
        let line =
            json!({ "kind": kind, "text": if kept.len() < text.len() { format!("{kept}…") } else { kept.into() } });
        let mut posts = self.posts.lock();
        let line = posts.date(line);
        posts.log.push_back(line);
        if posts.log.len() > LOG_LINES {
            posts.log.pop_front();
        }
        self.changed.notify_all();
    }

    /// Notes the latest version of an output. Gives what the page shows of it: itself, or the members of a record,
    /// or a mesh and its other members.
    pub fn publish(&self, output: &Arc<Output>) -> Vec<Arc<Output>> {
        let mut posts = self.posts.lock();
        let parts: Vec<_> = match &output.data {
            OutputData::Record(members) => {
                let in_mesh = mesh::members(output);
                let others = members.keys().filter(|path| in_mesh.iter().flatten().all(|(own, ..)| own != path));
                let others = others.filter_map(|path| output.member(path)).map(Arc::new);
                in_mesh.is_some().then(|| output.clone()).into_iter().chain(others).collect()
            }
            _ => vec![output.clone()],
        };
        for part in &parts {
            if part.name != output.name {
                posts.records.insert(part.name.clone(), output.clone());
            }
            let old = posts.outputs.iter().position(|old| old.name == part.name);
            let old = old.map(|index| std::mem::replace(&mut posts.outputs[index], part.clone()));
            posts.outputs.extend(old.is_none().then(|| part.clone()));
            let files = |output: &Output| mesh::is_mesh(output).then(|| output.extensions());
            let differs = |old: Arc<Output>| {
                (old.layout(), &old.options, files(&old)) != (part.layout(), &part.options, files(part))
            };
            posts.is_list_stale |= old.is_none_or(|old| !Arc::ptr_eq(&old, part) && differs(old));
        }
        parts
    }

    /// Posts the list of the outputs, if that has changed.
    pub fn list_outputs(&self) {
        let mut posts = self.posts.lock();
        if std::mem::take(&mut posts.is_list_stale) {
            let describe = |output: &Arc<Output>| {
                let mut described = super::packet::describe(output, output.layout().map(|(_, shape)| shape));
                let whole = posts.records.get(&output.name).unwrap_or(output);
                described["files"] =
                    json!({ "stem": Output::file_stem(&whole.name), "extensions": whole.extensions() });
                described
            };
            let list = posts.outputs.iter().map(describe).collect();
            posts.post("outputs", list);
            self.changed.notify_all();
        }
    }

    /// Wakes the readers for something that is not on the board. The lock keeps one from missing it.
    pub fn nudge(&self) {
        let _posts = self.posts.lock();
        self.changed.notify_all();
    }
}
