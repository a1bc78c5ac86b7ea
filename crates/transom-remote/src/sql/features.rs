//! What each server can run.

use super::{Engine, Written};

#[derive(Clone, Debug)]
pub(crate) struct Server {
    pub engine: Engine,
    /// 1011 for 10.11.
    pub version: u32,
    pub default_schema: Option<String>,
    /// Whether its bytes of text are UTF-8, and so in Transom's order.
    pub is_utf8: bool,
}

/// Its name in a reason, and the version from which each engine gets it right.
pub(super) struct Feature(&'static str, [u32; 4]);

const NO: u32 = u32::MAX;

#[rustfmt::skip]
impl Feature {
    //                                                                   PostgreSQL MySQL MariaDB SQLite
    pub const WINDOWS: Self           = Self("windows",                        [ 900, 800, 1004, 328]);
    pub const RANGE_OFFSET: Self      = Self("RANGE with an offset",           [1100,   0,    0,   0]);
    pub const GROUPS: Self            = Self("GROUPS frames",                  [1100,  NO,   NO,   0]);
    pub const EXCLUDE: Self           = Self("EXCLUDE",                        [1100,  NO,   NO,   0]);
    pub const REVERSED_FRAME: Self    = Self("frames that end before they start", [0,   0,   NO,   0]);
    pub const MONTH_OFFSET: Self      = Self("offsets of months",              [   0,  NO,   NO,  NO]);
    pub const OFFSET_BY_ROW: Self     = Self("offsets that vary by row",       [   0,  NO,   NO,  NO]);
    pub const LAG_DEFAULT: Self       = Self("a default for lag",              [   0,   0,   NO,   0]);
    pub const UNORDERED_RANK: Self    = Self("ranks and lag without ORDER BY", [   0,   0,   NO,   0]);
    pub const MOVING_FLOAT_SUM: Self  = Self("exact moving sums of floats",    [   0,   0,   NO,  NO]);
    pub const VARIANCE: Self          = Self("variances",                      [   0, 801, 1004,  NO]);
    pub const COVARIANCE: Self        = Self("covariances",                    [   0,  NO,   NO,  NO]);
    pub const NULLS_FIRST: Self       = Self("NULLS FIRST",                    [   0,  NO,   NO, 330]);
    pub const FULL_JOIN: Self         = Self("FULL JOIN",                      [   0,  NO,   NO, 339]);
    pub const CHECKED_OVERFLOW: Self  = Self("errors for overflow",            [   0,   0,    0,  NO]);
}

impl Server {
    /// `version` starts with two numbers and a point between them.
    pub fn new(
        engine: Engine,
        version: &str,
        default_schema: Option<String>,
        is_utf8: bool,
    ) -> Self {
        let mut numbers =
            version.split(|c: char| !c.is_ascii_digit()).map(|it| it.parse().unwrap_or(0));
        let version = 100 * numbers.next().unwrap_or(0) + numbers.next().unwrap_or(0_u32).min(99);
        Self { engine, version, default_schema, is_utf8 }
    }

    pub(super) fn has(&self, feature: Feature) -> bool {
        self.version >= feature.1[self.engine as usize]
    }

    pub(super) fn needs(&self, feature: Feature) -> Written<()> {
        let name = feature.0;
        if self.has(feature) { Ok(()) } else { self.lacks(name) }
    }

    pub(super) fn lacks<T>(&self, what: impl std::fmt::Display) -> Written<T> {
        Err(format!("{} lacks {what}", self.engine))
    }
}
