//! Turns the values of one file into documents: opens lists, and refuses or skips what is not a
//! Kubernetes object.

use kollect_extract::Fields;
use serde_json::Value;

use super::decode::{check_syntax, decode};
use super::header::{Header, ItemType};
use super::support_bundle::BundleFile;
use super::text::count_lines;
use super::walk::InputFile;
use super::warnings::Warnings;
use super::{Document, FileError, MAX_DEPTH, Problem, Summary, text_of};
use crate::list_scanner::{ListScanner, Piece, ScanError};

/// Takes a document, and its whole JSON text in case it turns out to need more fields.
pub(super) type OnObject<'a> = &'a mut dyn FnMut(Document, &[u8]) -> Result<(), FileError>;

/// The list that a value is an item of.
pub(super) struct List {
    item_type: Option<ItemType>,
    depth: usize,
    /// Whether it says that it is a list of objects, so that any other item is an error.
    is_declared: bool,
}

/// Receives the values of one file, and passes on those that are Kubernetes objects.
pub(super) struct Objects<'a> {
    pub(super) file: &'a InputFile,
    fields: &'a Fields,
    on_object: OnObject<'a>,
    warnings: &'a mut Warnings,
    documents: u64,
    lists: u64,
    /// The first line with something other than a manifest.
    non_manifest_line: Option<u64>,
    /// Whether the file may serve another purpose, so that holding no manifest is no error.
    may_be_other_file: bool,
    is_blank: bool,
}

impl<'a> Objects<'a> {
    pub(super) fn new(
        file: &'a InputFile,
        fields: &'a Fields,
        on_object: OnObject<'a>,
        warnings: &'a mut Warnings,
    ) -> Self {
        Self {
            file,
            fields,
            on_object,
            warnings,
            documents: 0,
            lists: 0,
            non_manifest_line: None,
            may_be_other_file: file.is_from_folder(),
            is_blank: true,
        }
    }

    /// Notes that the file has more than white space in it.
    pub(super) fn begin_text(&mut self, is_json: bool) {
        self.is_blank = false;
        // Nearly any text is YAML, also an error message that was saved in place of the JSON.
        if !is_json && self.file.is_named_as_json() {
            self.may_be_other_file = false;
        }
    }

    /// Notes a document that is just text. No tool's settings look like that, but an error
    /// message, ASCII-armoured ciphertext and a Git LFS pointer do.
    pub(super) fn begin_plain_text(&mut self) {
        self.may_be_other_file &= self.file.is_tool_settings();
    }

    /// Notes a top-level array. In a folder an empty one is no sign of a manifest.
    pub(super) fn begin_array(&mut self) {
        self.lists += u64::from(!self.file.is_from_folder());
    }

    /// Checks a list whose items the caller will pass to [`Self::value`].
    pub(super) fn begin_list(&mut self, header: &Header, line: u64) -> Result<List, FileError> {
        let item_type = header.item_type().map_err(|problem| problem.at(self.file.place(line)))?;
        let is_declared = !header.is_bare_list();
        // Without a type it says no more than an array does.
        self.lists += u64::from(is_declared || !self.file.is_from_folder());
        Ok(List { item_type, depth: 1, is_declared })
    }

    /// Takes the JSON text of a top-level value, or of an item of `list`.
    pub(super) fn value(
        &mut self,
        json: &[u8],
        line: u64,
        list: Option<&List>,
    ) -> Result<(), FileError> {
        if json == b"null" || json == b"{}" && list.is_none() {
            return Ok(());
        }
        let place = self.file.place(line);
        if !json.starts_with(b"{") {
            check_syntax(json, &place)?;
            return self.refuse_or_pass_over(Problem::NotAnObject, line, list);
        }
        let header = || Header::of(json).map_err(|error| Problem::from(error).at(place.clone()));
        let mut value = match decode(self.fields, json, &place) {
            Err(FileError::Content { problem: Problem::TooManyValues, .. }) => {
                return self.with_too_many_values(&header()?, json, line, list);
            }
            decoded => decoded?,
        };
        let by_place = match &self.file.in_bundle {
            Some(BundleFile::Objects(item_type)) => Some(item_type),
            _ => None,
        };
        if let Some(item_type) = list.and_then(|list| list.item_type.as_ref()).or(by_place) {
            fill_type(&mut value, item_type);
        }
        let kind = text_of(&value["kind"]);
        let is_typed = kind.is_some() && text_of(&value["apiVersion"]).is_some();
        if !is_typed || kind.is_some_and(|kind| kind.ends_with("List") || kind == "Status") {
            let header = header()?;
            if header.is_list() {
                return self.list_in_memory(&header, json, line, list);
            }
            match header.problem() {
                Some(Problem::FailureStatus) => return Err(Problem::FailureStatus.at(place)),
                Some(Problem::MissingApiVersion)
                    if !is_typed && !header.has_name && self.file.is_tool_settings() =>
                {
                    return self.refuse_or_pass_over(Problem::NotAnObject, line, list);
                }
                Some(Problem::NotAnObject)
                    if header.resembles_an_object() && !self.file.is_tool_settings() =>
                {
                    return Err(Problem::MissingKind.at(place));
                }
                Some(problem) if !is_typed => return self.refuse_or_pass_over(problem, line, list),
                _ => {}
            }
        }
        self.documents += 1;
        (self.on_object)(Document { value, place }, json)
    }

    /// Checks the file as a whole, and adds it to `summary`.
    pub(super) fn finish(self, summary: &mut Summary) -> Result<(), FileError> {
        if let Some(line) = self.non_manifest_line
            && self.documents + self.lists > 0
        {
            return Err(Problem::NotAnObject.at(self.file.place(line)));
        }
        // An empty file is what a failed command leaves behind its `>`.
        if self.is_blank && self.file.is_from_folder() && !self.file.is_tool_settings() {
            if self.file.has_extension(&["json"]) {
                return Err(Problem::Truncated.at(self.file.place(1)));
            }
            self.warnings.push(format!("{}: the file is empty", self.file.place(1)));
        }
        summary.documents += self.documents;
        summary.lists += self.lists;
        Ok(())
    }

    /// Fails with `problem`, unless the value has no trait of a manifest and is at the top level of
    /// a file that may serve another purpose.
    pub(super) fn refuse_or_pass_over(
        &mut self,
        problem: Problem,
        line: u64,
        list: Option<&List>,
    ) -> Result<(), FileError> {
        let is_declared = list.is_some_and(|list| list.is_declared);
        if problem != Problem::NotAnObject || is_declared || !self.may_be_other_file {
            return Err(problem.at(self.file.place(line)));
        }
        self.non_manifest_line.get_or_insert(line);
        Ok(())
    }

    /// Refuses a value that cannot be decoded, unless it is a list or has no trait of a manifest.
    fn with_too_many_values(
        &mut self,
        header: &Header,
        json: &[u8],
        line: u64,
        list: Option<&List>,
    ) -> Result<(), FileError> {
        if header.is_list() {
            return self.list_in_memory(header, json, line, list);
        }
        let is_declared = list.is_some_and(|list| list.is_declared);
        let problem = header.problem().filter(|_| !is_declared && !header.has_name);
        self.refuse_or_pass_over(problem.unwrap_or(Problem::TooManyValues), line, list)
    }

    fn list_in_memory(
        &mut self,
        header: &Header,
        json: &[u8],
        mut line: u64,
        outer: Option<&List>,
    ) -> Result<(), FileError> {
        let mut list = self.begin_list(header, line)?;
        // Each list nests two levels: its object and its array.
        list.depth = outer.map_or(0, |outer| outer.depth) + 2;
        if list.depth > MAX_DEPTH {
            return Err(Problem::TooDeep.at(self.file.place(line)));
        }
        let (start, mut counted, mut outcome) = (self.file.place(line), 0, Ok(()));
        let scanned = ListScanner::new().feed_with_ends::<ScanError>(json, &mut |piece, end| {
            if let (Piece::Item(item), Ok(())) = (piece, &outcome) {
                line += count_lines(&json[counted..end - item.len()]);
                counted = end - item.len();
                outcome = self.value(item, line, Some(&list));
            }
            Ok(())
        });
        scanned.map_err(|error| Problem::from(error).at(start)).and(outcome)
    }
}

fn fill_type(item: &mut Value, item_type: &ItemType) {
    let Some(members) = item.as_object_mut() else { return };
    let kind = members.get("kind").and_then(text_of);
    if kind.is_some_and(|kind| kind != item_type.kind) {
        return;
    }
    for (name, text) in [("apiVersion", &item_type.api_version), ("kind", &item_type.kind)] {
        if members.get(name).and_then(text_of).is_none() {
            members.insert(name.to_owned(), text.as_str().into());
        }
    }
}
