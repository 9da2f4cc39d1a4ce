//! The commands that change the settings of a table or a namespace.

use basaltdb_model::{Attributes, FamilySchema, Namespace};

use super::Command;
use super::admin::pattern;
use super::create::{FAMILY_SETTINGS, TABLE_SETTINGS, take_settings};
use crate::shell::arguments::{Argument, Arguments};
use crate::shell::failure::{Failure, Result};
use crate::shell::request::{Action, Alteration, NamespaceRequest, Request, TableRequest};

pub const ALTER: Command = Command {
    name: "alter",
    summary: "Changes a table's families and settings, while it serves.",
    details: "\
alter 't', NAME => 'f', VERSIONS => 5
alter 't', 'g', {NAME => 'h', TTL => 3600}, {MAX_FILESIZE => 134_217_728}
alter 't', 'delete' => 'g'
alter 't', NAME => 'g', METHOD => 'delete'
alter 't', METHOD => 'table_att_unset', NAME => 'MAX_FILESIZE'
alter 't', METHOD => 'table_conf_unset', NAME => ['a', 'b']

The settings are those of create, and the ones not named stay. An unknown family is added. A
deleted family loses its data.",
    plan: |arguments| {
        let (table, span) = (arguments.table()?, arguments.span);
        let mut alterations = Vec::new();
        for argument in arguments.remaining() {
            alterations.extend(alteration(&argument)?);
        }
        if alterations.is_empty() {
            return Err(Failure::at(span, "Say what to change, after the table's name."));
        }
        Ok(Request::Table(table, TableRequest::Alter(alterations)).into())
    },
};

/// Makes an alteration of the thing with a given name.
type Removal = fn(&Argument) -> Result<Alteration>;

const DELETE: Removal = |name| name.bytes().map(Alteration::DeleteFamily);
const METHODS: [(&str, Option<Removal>); 4] = [
    ("delete", Some(DELETE)),
    ("table_att", None),
    ("table_att_unset", Some(|name| name.bytes().map(Alteration::UnsetAttribute))),
    ("table_conf_unset", Some(|name| name.string().map(Alteration::UnsetConfiguration))),
];

fn alteration(argument: &Argument) -> Result<Vec<Alteration>> {
    if !argument.is_hash() {
        return Ok(vec![Alteration::Family(FamilySchema::new(argument.bytes()?))]);
    }
    let mut options = argument.options()?;
    let (removal, name) = match options.take("delete") {
        Some(family) => (Some(DELETE), Some(family)),
        None => {
            let method = options.take("METHOD").map(|method| method.choice(&METHODS));
            (method.transpose()?.flatten(), options.take("NAME"))
        }
    };
    let mut attributes = Attributes::default();
    match (removal, name) {
        (Some(_), None) => Err(argument.mistake("This METHOD needs a NAME.")),
        (Some(removal), Some(names)) => {
            options.finish("a removal")?;
            names.flatten().iter().map(removal).collect()
        }
        (None, Some(name)) => {
            take_settings(&mut options, FAMILY_SETTINGS, &mut attributes)?;
            options.finish("a family, which is what a hash with NAME describes")?;
            Ok(vec![Alteration::Family(FamilySchema { name: name.bytes()?, attributes })])
        }
        (None, None) => {
            take_settings(&mut options, TABLE_SETTINGS, &mut attributes)?;
            options.finish("a table, which is what a hash without NAME describes")?;
            Ok(vec![Alteration::Table(attributes)])
        }
    }
}

fn namespace(arguments: &mut Arguments) -> Result<String> {
    let argument = arguments.required("namespace")?;
    let name = argument.string()?;
    Namespace::validate_name(&name).map_err(|error| argument.mistake(error.to_string()))?;
    Ok(name)
}

fn settings(hash: &Argument) -> Result<Vec<(String, String)>> {
    hash.pairs()?.iter().map(|(key, value)| Ok((key.string()?, value.string()?))).collect()
}

pub const CREATE_NAMESPACE: Command = Command {
    name: "create_namespace",
    summary: "Creates a namespace, whose tables are named 'namespace:table'.",
    details: "create_namespace 'n'\ncreate_namespace 'n', {'owner' => 'sales'}",
    plan: |arguments| {
        let mut namespace = Namespace::new(namespace(arguments)?);
        for hash in arguments.remaining() {
            namespace.configuration.extend(settings(&hash)?);
        }
        Ok(NamespaceRequest::Create(namespace).into())
    },
};

pub const ALTER_NAMESPACE: Command = Command {
    name: "alter_namespace",
    summary: "Sets and unsets a namespace's settings.",
    details: "\
alter_namespace 'n', {METHOD => 'set', 'owner' => 'sales'}
alter_namespace 'n', {METHOD => 'unset', NAME => 'owner'}",
    plan: alter_namespace,
};

fn alter_namespace(arguments: &mut Arguments) -> Result<Action> {
    let (name, mut changes) = (namespace(arguments)?, Vec::new());
    for hash in arguments.remaining() {
        let mut options = hash.options()?;
        let method = options
            .take("METHOD")
            .ok_or_else(|| hash.mistake("Give METHOD => 'set' or 'unset'."))?;
        if method.choice(&[("set", true), ("unset", false)])? {
            let pairs = settings(&hash)?.into_iter().filter(|(key, _)| key != "METHOD");
            changes.extend(pairs.map(|(key, value)| (key, Some(value))));
        } else {
            let key =
                options.take("NAME").ok_or_else(|| hash.mistake("This METHOD needs a NAME."))?;
            changes.push((key.string()?, None));
            options.finish("a removal")?;
        }
    }
    Ok(NamespaceRequest::Alter(name, changes).into())
}

pub const DESCRIBE_NAMESPACE: Command = Command {
    name: "describe_namespace",
    summary: "Shows a namespace's settings.",
    details: "describe_namespace 'n'",
    plan: |arguments| Ok(NamespaceRequest::Describe(namespace(arguments)?).into()),
};

pub const DROP_NAMESPACE: Command = Command {
    name: "drop_namespace",
    summary: "Deletes a namespace that has no tables.",
    details: "drop_namespace 'n'",
    plan: |arguments| Ok(NamespaceRequest::Drop(namespace(arguments)?).into()),
};

pub const LIST_NAMESPACE: Command = Command {
    name: "list_namespace",
    summary: "Lists the namespaces, or those that match a regular expression.",
    details: "list_namespace\nlist_namespace 'sales_.*'",
    plan: |arguments| Ok(NamespaceRequest::List(pattern(arguments, false)?).into()),
};

pub const LIST_NAMESPACE_TABLES: Command = Command {
    name: "list_namespace_tables",
    summary: "Lists a namespace's tables.",
    details: "list_namespace_tables 'n'",
    plan: |arguments| Ok(NamespaceRequest::ListTables(namespace(arguments)?).into()),
};
