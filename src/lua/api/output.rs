//! What a script gives its client: `cl.output` and `cl.progress`.

use mlua::Value;

use super::{Api, declared::name, encoding, payload};
use crate::{
    error::{Error, Result},
    formats::{Encoding, Range},
    lua::runtime::convert::{Options, Strict, arg, expected},
    pipeline::{OutputOptions, Tolerance},
};

impl Strict for Tolerance {
    fn take(value: &Value) -> Result<Self> {
        let tolerance = match value {
            Value::Table(_) => {
                let options = Options::new(value, "a tolerance", &["abs", "rel", "outliers"])?;
                let part = |name| options.get::<f64>(name).map(|part| part.unwrap_or(0.0));
                Self { abs: part("abs")?, rel: part("rel")?, outliers: part("outliers")? }
            }
            _ => Self { abs: f64::take(value)?, ..Self::default() },
        };
        let is_sound =
            [tolerance.abs, tolerance.rel, tolerance.outliers].iter().all(|part| (0.0..f64::INFINITY).contains(part));
        if is_sound { Ok(tolerance) } else { Err(Error::invalid("it must be finite and not negative")) }
    }
}

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    let declared = api.records.declared.clone();
    api.effect("output", move |lua, env, (title, value, options): (Value, Value, Value)| {
        let (name, options) = (name(&title, "cl.output")?, Options::new(&options, "cl.output", &encoding::OPTIONS)?);
        let encoding = encoding::read(&options, &declared)?;
        if value.is_nil() {
            return Err(expected("a buffer, an image, a record or plain data", &value).within("cl.output").into());
        }
        let payload = payload::from_lua(lua, &value, &name)?;
        // Now, at the script's own line, and not when the run is over and its files are due.
        let is_usual = matches!(encoding.range, None | Some(Range::Colours(_)))
            && encoding == Encoding { range: encoding.range.clone(), ..Encoding::default() };
        if !is_usual {
            encoding.plans(&payload.form()).map_err(|error| error.within(format_args!("output '{name}'")))?;
        }
        let published = payload.try_map(&mut |memory| env.work().publish(memory))?;
        let options = OutputOptions::new(options.get("tolerance")?, options.get("view")?, encoding);
        declared.outputs.borrow_mut().insert(name, (published, options));
        Ok(())
    })?;
    let declared = api.records.declared.clone();
    api.pure("progress", move |_, env, (done, total, label): (Value, Value, Value)| {
        let (done, total): (f64, f64) = (arg(&done, "cl.progress's done")?, arg(&total, "cl.progress's total")?);
        let now = (done.clamp(0.0, f64::MAX), total.clamp(0.0, f64::MAX), arg(&label, "cl.progress's label")?);
        // Progress is the device's, not the script's: each is told when the work before it is done,
        // and waiting one call behind keeps the device busy.
        declared.tell_progress(env)?;
        match env.scheduler().latest() {
            Some(event) if done < total => *declared.untold_progress.borrow_mut() = Some((event, now)),
            _ => {
                env.scheduler().catch_up()?;
                (env.services().progress)(now);
            }
        }
        Ok(())
    })
}
