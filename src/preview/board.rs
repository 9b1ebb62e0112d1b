//! The latest of everything that a page shows. Posting replaces, so a slow reader misses news and holds nobody up.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use clhost::Output;
use parking_lot::{Condvar, Mutex, MutexGuard};
use serde::Serialize;
use serde_json::{Value as Json, json};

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

    /// Notes the latest versions of the outputs. Only a change of their names, types, shapes or options is news.
    pub fn publish(&self, outputs: &[Arc<Output>]) {
        let mut posts = self.posts.lock();
        let mut is_news = false;
        for output in outputs {
            match posts.outputs.iter_mut().find(|old| old.name == output.name) {
                Some(old) => {
                    is_news |= (old.layout(), &old.options) != (output.layout(), &output.options);
                    *old = output.clone();
                }
                None => {
                    is_news = true;
                    posts.outputs.push(output.clone());
                }
            }
        }
        let describe = |output: &Arc<Output>| super::packet::describe(output, output.layout().map(|(_, shape)| shape));
        if let Some(list) = is_news.then(|| posts.outputs.iter().map(describe).collect()) {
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
