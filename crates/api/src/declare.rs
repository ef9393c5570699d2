//! Two macros that give every API type the same JSON conventions.

use serde::{Deserialize, Deserializer};

/// Declares structs with public fields and camelCase JSON names.
///
/// - `name: T` is required, unless it carries `#[serde(default)]`, which also puts that default
///   in the CRD schema. `name: T = value` sets what `Default` gives.
/// - `name?: T` is optional: absent or null reads as `T::default()`, which is never written and
///   is not in the schema.
macro_rules! objects {
    ($($(#[$attr:meta])* pub struct $name:ident { $($fields:tt)* })+) => {
        $(objects!(@next $name [$(#[$attr])*] [] [] $($fields)*);)+
    };
    (@next $name:ident $attrs:tt [$($fields:tt)*] [$($defaults:tt)*]
        $(#[$attr:meta])* $field:ident?: $type:ty, $($rest:tt)*
    ) => {
        objects!(@next $name $attrs
            [$($fields)*
                $(#[$attr])*
                #[serde(
                    default,
                    deserialize_with = "crate::declare::null_as_unset",
                    skip_serializing_if = "crate::declare::is_unset"
                )]
                pub $field: $type,
            ]
            [$($defaults)* $field: Default::default(),]
            $($rest)*
        );
    };
    (@next $name:ident $attrs:tt [$($fields:tt)*] [$($defaults:tt)*]
        $(#[$attr:meta])* $field:ident: $type:ty $(= $default:expr)?, $($rest:tt)*
    ) => {
        objects!(@next $name $attrs
            [$($fields)* $(#[$attr])* pub $field: $type,]
            [$($defaults)* $field: objects!(@default $($default)?),]
            $($rest)*
        );
    };
    (@next $name:ident [$($attrs:tt)*] [$($fields:tt)*] [$($defaults:tt)*]) => {
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        $($attrs)*
        pub struct $name { $($fields)* }

        impl Default for $name {
            fn default() -> Self {
                Self { $($defaults)* }
            }
        }
    };
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
}

/// Declares enums that are one of a few fixed strings in JSON.
macro_rules! choices {
    ($(
        $(#[$attr:meta])*
        pub enum $name:ident { $($(#[$variant_attr:meta])* $variant:ident = $text:literal,)+ }
    )+) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        $(#[$attr])*
        pub enum $name {
            $($(#[$variant_attr])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            /// Every value, in the order of their declaration.
            pub const ALL: [Self; [$($text),+].len()] = [$(Self::$variant),+];

            /// The value as a manifest spells it.
            pub const fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "enum": [$($text),+] })
            }
        }
    )+};
}

pub(crate) fn is_unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) fn null_as_unset<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Default + Deserialize<'de>,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
