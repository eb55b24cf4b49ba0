//! Builds JSON Schemas, draft 2020-12.

use serde_json::{Map, Value, json};

use super::{Codec, Fixed, Member, Tagged};

/// The named schemas of one document.
#[derive(Default)]
pub(crate) struct Defs(Map<String, Value>);

impl Defs {
    /// Refers to the schema of this name, and builds it on first use.
    pub(crate) fn define(&mut self, name: &str, build: impl FnOnce(&mut Self) -> Value) -> Value {
        // A name goes into a URI fragment, where the brackets of `Terminal<Answer>` may not.
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "");
        if !self.0.contains_key(&name) {
            let schema = build(self);
            self.0.insert(name.clone(), schema);
        }
        json!({ "$ref": format!("#/$defs/{name}") })
    }
}

pub(crate) fn document<T: Codec>() -> Value {
    let mut defs = Defs::default();
    let mut schema = T::describe(&mut defs);
    if let Some(name) = schema["$ref"]
        .as_str()
        .and_then(|path| path.rsplit('/').next())
    {
        let title = name.to_owned();
        schema = defs
            .0
            .remove(&title)
            .expect("a reference has its definition");
        schema["title"] = title.into();
    }
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    if !defs.0.is_empty() {
        schema["$defs"] = defs.0.into();
    }
    schema
}

/// The closed objects that a type can be: one for each combination of variants.
#[derive(Clone)]
pub(crate) struct Shapes(Vec<Shape>);

#[derive(Clone, Default)]
struct Shape {
    properties: Map<String, Value>,
    required: Vec<&'static str>,
    conditions: Vec<Value>,
}

impl Shapes {
    pub(crate) fn object(doc: &str, describe: impl FnOnce(&mut Self)) -> Value {
        let mut shapes = Self(vec![Shape::default()]);
        describe(&mut shapes);
        let schema = match <[Shape; 1]>::try_from(shapes.0) {
            Ok([shape]) => shape.into_schema(),
            Err(all) => {
                json!({ "oneOf": Value::from_iter(all.into_iter().map(Shape::into_schema)) })
            }
        };
        documented(schema, doc)
    }

    pub(crate) fn member<T: Codec>(&mut self, member: &Member, defs: &mut Defs) {
        let mut schema = documented(T::describe(defs), member.doc);
        if let Some((min, max)) = member.bounds {
            let is_array = schema["type"] == "array";
            schema[if is_array { "minItems" } else { "minimum" }] = min.into();
            schema[if is_array { "maxItems" } else { "maximum" }] = max.into();
        }
        if let Some(default) = member.default {
            schema["default"] = default.into();
        }
        self.add(
            member.key,
            &schema,
            T::absent().is_none() && member.default.is_none(),
        );
    }

    pub(crate) fn fixed(&mut self, members: &[(&'static str, Fixed)]) {
        members
            .iter()
            .for_each(|(key, fixed)| self.add(key, &fixed.describe(), true));
    }

    /// Adds a rule that holds between members.
    pub(crate) fn condition(&mut self, schema: Value) {
        self.0
            .iter_mut()
            .for_each(|shape| shape.conditions.push(schema.clone()));
    }

    /// Makes one copy of every shape for each case.
    pub(crate) fn fork<C>(
        &mut self,
        cases: impl IntoIterator<Item = C>,
        mut describe: impl FnMut(C, &mut Self),
    ) {
        let common = Self(std::mem::take(&mut self.0));
        for case in cases {
            let mut shapes = common.clone();
            describe(case, &mut shapes);
            self.0.extend(shapes.0);
        }
    }

    fn add(&mut self, key: &'static str, schema: &Value, required: bool) {
        for shape in &mut self.0 {
            shape.properties.insert(key.to_owned(), schema.clone());
            shape.required.extend(required.then_some(key));
        }
    }
}

impl Shape {
    fn into_schema(self) -> Value {
        let mut schema = json!({
            "type": "object",
            "properties": self.properties,
            "required": self.required,
            "additionalProperties": false,
        });
        if !self.conditions.is_empty() {
            schema["allOf"] = self.conditions.into();
        }
        schema
    }
}

pub(crate) fn describe_tagged<T: Tagged>(shapes: &mut Shapes, defs: &mut Defs) {
    shapes.fork(T::TAGS, |tag, shapes| {
        shapes.fixed(&[(T::TAG.key, Fixed::Word(tag))]);
        match T::CONTENT {
            None => T::describe_variant(tag, shapes, defs),
            Some(key) => {
                let content = Shapes::object("", |inner| T::describe_variant(tag, inner, defs));
                shapes.add(key, &content, true);
            }
        }
    });
}

/// Uses the first paragraph of a doc comment as the description.
fn documented(mut schema: Value, doc: &str) -> Value {
    let lines: Vec<_> = doc
        .lines()
        .map(str::trim)
        .take_while(|line| !line.is_empty())
        .collect();
    if !lines.is_empty() {
        schema["description"] = lines.join(" ").into();
    }
    schema
}
