//! What a script can load, be given, publish and save.

use std::collections::BTreeMap;

use crate::{
    compute::{Memory, Savepoint, Work},
    data::{Array, Shape, Type, Value},
    error::Result,
    formats::{self, Data, Form, Outgoing},
};

/// `M` is how it has a buffer or an image.
#[derive(Clone)]
pub enum Payload<M> {
    Memory(M),
    Value(Value),
    /// By the members' paths, such as `faces/part`. None is a record itself.
    Record(BTreeMap<String, Payload<M>>),
}

impl<M> Payload<M> {
    pub fn try_map<'a, N>(&'a self, change: &mut impl FnMut(&'a M) -> Result<N>) -> Result<Payload<N>> {
        Ok(match self {
            Self::Memory(memory) => Payload::Memory(change(memory)?),
            Self::Value(value) => Payload::Value(value.clone()),
            Self::Record(members) => {
                let members = members.iter().map(|(name, member)| Ok((name.clone(), member.try_map(change)?)));
                Payload::Record(members.collect::<Result<_>>()?)
            }
        })
    }

    pub fn memories(&self) -> Vec<&M> {
        match self {
            Self::Memory(memory) => vec![memory],
            Self::Value(_) => Vec::new(),
            Self::Record(members) => members.values().flat_map(Self::memories).collect(),
        }
    }
}

impl<M: Outgoing> Payload<M> {
    /// Calls `write` with it, as the encoders take it.
    pub fn with_data<T>(&self, write: impl FnOnce(Data<'_>) -> T) -> T {
        let Self::Record(members) = self else { return write(self.leaf()) };
        write(Data::Record(&members.iter().map(|(name, member)| (name.as_str(), member.leaf())).collect::<Vec<_>>()))
    }

    fn leaf(&self) -> Data<'_> {
        match self {
            Self::Memory(array) => Data::Array(array),
            Self::Value(value) => Data::Value(value),
            Self::Record(_) => Data::Record(&[]),
        }
    }
}

impl Payload<Memory> {
    pub fn form(&self) -> Form<'_> {
        match self {
            Self::Memory(memory) => Form::Array(memory.ty(), memory.shape()),
            Self::Value(_) => Form::Value,
            Self::Record(members) => {
                Form::Record(members.iter().map(|(path, member)| (&**path, member.form())).collect())
            }
        }
    }

    /// The same, with its memory as it is now, to be read as it is encoded. A failure of the work behind that is
    /// raised here, before any file is touched.
    pub fn outgoing<'a>(&'a self, work: &'a Work) -> Result<Payload<impl Outgoing + 'a>> {
        let outgoing = self.try_map(&mut |memory| Ok(OnDevice { work, saved: work.save([memory])? }))?;
        outgoing.memories().into_iter().try_for_each(|array| work.wait_until_readable(&array.saved.views()[0]))?;
        Ok(outgoing)
    }
}

struct OnDevice<'a> {
    work: &'a Work,
    /// Of one view.
    saved: Savepoint,
}

impl Outgoing for OnDevice<'_> {
    fn ty(&self) -> &Type {
        self.saved.views()[0].ty()
    }

    fn shape(&self) -> Shape {
        self.saved.views()[0].shape()
    }

    fn each_piece(&self, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.work.read_in_pieces(&self.saved.views()[0], formats::bands(self.ty(), self.shape()), take)
    }
}

impl Outgoing for &Array {
    fn ty(&self) -> &Type {
        Array::ty(self)
    }

    fn shape(&self) -> Shape {
        Array::shape(self)
    }

    fn each_piece(&self, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        (**self).each_piece(take)
    }

    fn whole(&self) -> Result<std::borrow::Cow<'_, Array>> {
        (**self).whole()
    }
}
