//! A chart of an operator's first result in each of the largest partitions.
//!
//! With an order, each partition has a panel that plots the result along it, and the panels share
//! their scales. Without one, or for a result that is no number or date, each partition has a bar.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use maud::{Html, html};

use super::{count, cut};
use crate::operators::{Outcome, quote};
use crate::{Result, cells};

const MOST_PARTITIONS: usize = 12;
const MOST_POINTS: usize = 200;
/// A panel's plot, in the units of its SVG.
const WIDTH: f64 = 300.0;
const HEIGHT: f64 = 140.0;

/// A place on an axis, and the value as a table shows it.
#[derive(Clone)]
struct Value {
    at: f64,
    text: String,
}

struct Partition {
    name: String,
    rows: u64,
    points: Vec<Point>,
}

struct Point {
    position: Value,
    key: Option<Value>,
    result: Option<Value>,
}

pub(super) fn draw(outcome: &Outcome) -> Result<Html> {
    let (partitions, total) = sample(outcome)?;
    let result = &outcome.results[0].name;
    let points = || partitions.iter().flat_map(|partition| &partition.points);
    let has_values = points().any(|point| point.result.is_some());
    let (title, chart) = match &outcome.window.order_by {
        _ if !has_values => {
            let rows = |p: &Partition| Some(Value { at: p.rows as f64, text: count(p.rows) });
            ("Rows in each partition".to_owned(), bars(&partitions, rows))
        }
        None => {
            let value = |partition: &Partition| partition.points[0].result.clone();
            (format!("{result} of each partition"), bars(&partitions, value))
        }
        Some(key) if points().any(|point| point.key.is_some()) => {
            (format!("{result} by {key}"), panels(&partitions, |point| point.key.as_ref()))
        }
        Some(key) => (
            format!("{result} by position in the order of {key}"),
            panels(&partitions, |point| Some(&point.position)),
        ),
    };
    Ok(html! {
        @if total > 0 {
            h2 { (title) }
            p.quiet {
                @if total > partitions.len() as u64 {
                    "The " (partitions.len()) " largest of " (count(total)) " partitions."
                } @else {
                    "All partitions (" (total) ")."
                }
                @if outcome.window.order_by.is_some() && has_values
                    && partitions[0].rows >= MOST_POINTS as u64 {
                    " Long ones are drawn from evenly spaced rows."
                }
            }
            figure { (chart) }
        }
    })
}

/// Evenly spaced rows of the largest partitions, and the number of partitions there are.
fn sample(outcome: &Outcome) -> Result<(Vec<Partition>, u64)> {
    let window = &outcome.window;
    let keys = window.partition_by.iter().enumerate();
    let (selected, keys): (String, String) =
        keys.map(|(i, name)| (format!(", {} AS p{i}", quote(name)), format!(", p{i}"))).unzip();
    let query = format!(
        "SELECT count(*) FILTER (WHERE place = 1) OVER () AS total, size, place, x, y{keys}
         FROM (SELECT {} AS y, {} AS x, row_number() OVER ({}) AS place,
                      count(*) OVER ({}) AS size{selected} FROM {}) AS points
         WHERE (place - 1) % (size / {MOST_POINTS} + 1) = 0 OR place = size
         QUALIFY dense_rank() OVER (ORDER BY size DESC{keys}) <= {MOST_PARTITIONS}
         ORDER BY size DESC{keys}, place",
        outcome.results[0].sql,
        window.order_by.as_deref().map_or("NULL".to_owned(), quote),
        window.sql(),
        window.partition_sql(),
        outcome.input.kept_rows(),
    );
    let (mut partitions, mut total) = (Vec::<Partition>::new(), 0);
    for batch in outcome.input.query(&query)?.collect()? {
        let axes = [0, 1, 2, 3, 4].map(|column| numbers(&batch, column));
        for (row, texts) in cells(&batch)?.into_iter().enumerate() {
            let values = [0, 1, 2, 3, 4].map(|column| {
                let at = axes[column].get(row).copied().flatten()?;
                Some(Value { at, text: texts[column].clone()? })
            });
            let [Some(all), Some(size), Some(position), key, result] = values else { continue };
            total = all.at as u64;
            if position.at == 1.0 {
                let name = partition_name(&window.partition_by, &texts[axes.len()..]);
                partitions.push(Partition { name, rows: size.at as u64, points: Vec::new() });
            }
            if let Some(partition) = partitions.last_mut() {
                partition.points.push(Point { position, key, result });
            }
        }
    }
    Ok((partitions, total))
}

/// A column's finite values as places on an axis. It has none unless it holds numbers or dates.
fn numbers(batch: &RecordBatch, column: usize) -> Vec<Option<f64>> {
    let column = batch.column(column);
    let floats = match column.data_type() {
        kind if kind.is_numeric() => cast(column, &DataType::Float64),
        kind if kind.is_temporal() => {
            cast(column, &DataType::Int64).and_then(|ticks| cast(&ticks, &DataType::Float64))
        }
        _ => return Vec::new(),
    };
    let Ok(floats) = floats else { return Vec::new() };
    floats.as_primitive::<Float64Type>().iter().map(|x| x.filter(|x| x.is_finite())).collect()
}

fn partition_name(columns: &[String], values: &[Option<String>]) -> String {
    let part = |(column, value): (&String, &Option<String>)| {
        format!("{column} = {}", cut(value.as_deref().unwrap_or("null"), 60))
    };
    match columns {
        [] => "All rows".to_owned(),
        _ => columns.iter().zip(values).map(part).collect::<Vec<_>>().join(", "),
    }
}

/// The least and greatest of some values.
struct Scale<'a>(&'a Value, &'a Value);

impl<'a> Scale<'a> {
    fn of(values: impl Iterator<Item = &'a Value> + Clone) -> Option<Self> {
        let order = |a: &&Value, b: &&Value| a.at.total_cmp(&b.at);
        Some(Self(values.clone().min_by(order)?, values.max_by(order)?))
    }

    /// From 0 to 1. Halves keep the widest range of doubles finite.
    fn share(&self, value: &Value) -> f64 {
        let range = self.1.at / 2.0 - self.0.at / 2.0;
        if range > 0.0 { (value.at / 2.0 - self.0.at / 2.0) / range } else { 0.5 }
    }
}

impl Value {
    /// The text, with a long fraction rounded.
    fn label(&self) -> String {
        match self.text.split_once('.') {
            Some((_, fraction)) if fraction.len() > 4 && self.text.parse::<f64>().is_ok() => {
                match self.at.abs() {
                    0.001..1e15 => format!("{:.4}", self.at),
                    _ => format!("{:.3e}", self.at),
                }
            }
            _ => self.text.clone(),
        }
    }
}

fn panels(partitions: &[Partition], x_of: impl Fn(&Point) -> Option<&Value>) -> Html {
    let plotted: Vec<Vec<_>> = partitions
        .iter()
        .map(|p| {
            p.points.iter().filter_map(|point| x_of(point).zip(point.result.as_ref())).collect()
        })
        .collect();
    let all = plotted.iter().flatten();
    let scales = Scale::of(all.clone().map(|(x, _)| *x)).zip(Scale::of(all.map(|(_, y)| *y)));
    let Some((across, up)) = scales else { return html! {} };
    let place = |&(x, y): &(&Value, &Value)| {
        [across.share(x) * WIDTH, (1.0 - up.share(y)) * HEIGHT].map(|at| format!("{at:.1}"))
    };
    html! {
        @for (partition, points) in partitions.iter().zip(&plotted) {
            div.panel {
                h3 { (partition.name) " " span.quiet { "(" (count(partition.rows)) ")" } }
                div.up { span { (up.1.label()) } span { (up.0.label()) } }
                svg viewBox={ "-6 -6 " (WIDTH + 12.0) " " (HEIGHT + 12.0) }
                    role="img" aria-label=(partition.name) {
                    polyline points={ @for point in points { (place(point).join(",")) " " } } {}
                    @for point in points {
                        @let [x, y] = place(point);
                        circle cx=(x) cy=(y) r=(if points.len() > 40 { 1.5 } else { 3.0 }) {
                            title { (point.0.text) ": " (point.1.text) }
                        }
                    }
                }
                div.across { span { (across.0.label()) } span { (across.1.label()) } }
            }
        }
    }
}

fn bars(partitions: &[Partition], value_of: impl Fn(&Partition) -> Option<Value>) -> Html {
    let values: Vec<_> = partitions.iter().map(value_of).collect();
    let zero = Value { at: 0.0, text: String::new() };
    let scale = Scale::of(values.iter().flatten().chain([&zero])).unwrap_or(Scale(&zero, &zero));
    html! {
        div.bars {
            @for (partition, value) in partitions.iter().zip(&values) {
                @let ends = [&zero, value.as_ref().unwrap_or(&zero)].map(|end| 100.0 * scale.share(end));
                span { (partition.name) }
                svg viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true" {
                    rect x=(ends[0].min(ends[1])) width=((ends[1] - ends[0]).abs()) height="1" {}
                }
                span.number { (value.as_ref().map_or("null".to_owned(), Value::label)) }
            }
        }
    }
}
