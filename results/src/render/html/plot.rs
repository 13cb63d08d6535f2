//! Draws one panel as SVG.

use std::io;

use plotters::prelude::*;

use super::axis::Axis;

/// Okabe and Ito's colours, which stay apart with any colour blindness, less their pale yellow.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
/// Each colour has a shape of its own, which tells the lines apart in black and white.
const SHAPES: [&[(i32, i32)]; 7] = [
    &[(-2, -5), (2, -5), (5, -2), (5, 2), (2, 5), (-2, 5), (-5, 2), (-5, -2)],
    &[(0, -7), (6, 5), (-6, 5)],
    &[(-5, -5), (5, -5), (5, 5), (-5, 5)],
    &[(0, -7), (6, 0), (0, 7), (-6, 0)],
    &[(0, 7), (6, -5), (-6, -5)],
    &[(-7, -7), (0, -2), (7, -7), (2, 0), (7, 7), (0, 2), (-7, 7), (-2, 0)],
    &[(7, 0), (-5, 6), (-5, -6)],
];
pub const STYLES: usize = COLOURS.len();
/// More bands than this in one panel turn to mud, so each interval is then a thin bar. Those of
/// speedups are wide and lie over each other, so there only a lone line has one.
const MOST_BANDS: usize = 2;
/// Plotters rounds to whole units, so a panel is drawn at twice the size at which it is shown.
const FONT: u32 = 22;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Lines with a band for the interval.
    Curves,
    /// Values along x with a bar for the interval, in rows.
    Dots,
    /// The outline of a histogram, given by its corners.
    Steps,
    /// Plain lines, each heavier than the one before.
    Trend,
}

#[derive(Clone, Copy)]
pub struct Mark {
    /// Along the axis that is not measured: a size, a row, or a bin's edge.
    pub at: f64,
    pub value: f64,
    pub interval: Option<(f64, f64)>,
}

pub struct Line {
    pub style: usize,
    /// `None` breaks the line, so that it does not bridge a failed point.
    pub marks: Vec<Option<Mark>>,
}

pub struct Plot {
    pub kind: Kind,
    pub size: (u32, u32),
    pub x: Axis,
    pub y: Axis,
    /// For speedups, the fraction around 1 that counts as the same.
    pub same: Option<f64>,
}

fn style(index: usize) -> (RGBColor, Vec<(i32, i32)>) {
    let corners = SHAPES[(index + index / STYLES) % STYLES].iter();
    (COLOURS[index % STYLES], corners.map(|(x, y)| (x * 4 / 3, y * 4 / 3)).collect())
}

type Area<'a> = DrawingArea<SVGBackend<'a>, plotters::coord::Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<io::Error>>;

fn svg(size: (u32, u32), draw: impl FnOnce(&Area) -> Drawn) -> io::Result<String> {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
    draw(&area).and_then(|()| area.present()).map_err(io::Error::other)?;
    drop(area);
    Ok(svg)
}

/// A legend's sample of a line.
pub fn swatch(index: usize) -> io::Result<String> {
    let (colour, shape) = style(index);
    svg((44, 20), |area| {
        area.draw(&PathElement::new([(0, 10), (44, 10)], colour.stroke_width(3)))?;
        area.draw(&(EmptyElement::at((22, 10)) + Polygon::new(shape, colour)))
    })
}

/// The same for a line without markers.
pub fn stroke(index: usize) -> io::Result<String> {
    let line = PathElement::new([(0, 10), (44, 10)], style(index).0.stroke_width(4));
    svg((44, 20), |area| area.draw(&line))
}

/// The middle of a histogram's highest bar.
fn peak(corners: &[(f64, f64)]) -> Option<(f64, f64)> {
    let tops = corners.windows(2).filter(|ends| ends[0].1 == ends[1].1);
    let top = tops.max_by(|a, b| a[0].1.total_cmp(&b[0].1))?;
    Some(((top[0].0 * top[1].0).sqrt(), top[0].1))
}

impl Plot {
    pub fn draw(&self, lines: &[Line]) -> io::Result<String> {
        svg(self.size, |area| self.draw_on(area, lines))
    }

    fn draw_on(&self, area: &Area, lines: &[Line]) -> Drawn {
        let Self { kind, x, y, .. } = self;
        let name_room = if y.name.is_empty() { 0 } else { FONT + 6 };
        let mut chart = ChartBuilder::on(area)
            .margin(10)
            .margin_right(32)
            .x_label_area_size(FONT * 5 / 2 + 4)
            .y_label_area_size(y.label_length() * FONT * 5 / 10 + 26 + name_room)
            .build_cartesian_2d(x.clone(), y.clone())?;
        chart
            .configure_mesh()
            .bold_line_style(BLACK.mix(0.12))
            .axis_style(BLACK.mix(0.5))
            .label_style(("sans-serif", FONT * 5 / 4).into_font().color(&RGBColor(60, 60, 60)))
            .x_desc(&x.name)
            .y_desc(&y.name)
            .draw()?;
        let place =
            |at: f64, value: f64| if *kind == Kind::Dots { (value, at) } else { (at, value) };
        if let Some(same) = self.same {
            let Axis { low, high, .. } = *if *kind == Kind::Dots { y } else { x };
            let corners = [place(low, (1.0 + same).recip()), place(high, 1.0 + same)];
            chart.draw_series([Rectangle::new(corners, BLACK.mix(0.12).filled())])?;
            chart.draw_series([PathElement::new(
                [place(low, 1.0), place(high, 1.0)],
                BLACK.stroke_width(2),
            )])?;
        }
        let most_bands = if self.same.is_some() { 1 } else { MOST_BANDS };
        for line in lines {
            let (colour, shape) = style(line.style);
            for stretch in line.marks.split(Option::is_none).filter(|marks| !marks.is_empty()) {
                let marks = stretch.iter().flatten();
                let middle: Vec<_> = marks.clone().map(|mark| place(mark.at, mark.value)).collect();
                let ends = marks.map(|mark| {
                    let (low, high) = mark.interval.unwrap_or((mark.value, mark.value));
                    [place(mark.at, low), place(mark.at, high)]
                });
                if *kind == Kind::Trend && middle.len() > 1 {
                    let width = 2 + 2 * line.style as u32;
                    chart.draw_series([PathElement::new(middle, colour.stroke_width(width))])?;
                    continue;
                } else if *kind == Kind::Dots || middle.len() == 1 {
                    chart.draw_series(
                        ends.map(|ends| PathElement::new(ends, colour.stroke_width(3))),
                    )?;
                } else {
                    let shade = colour.mix(0.2);
                    if *kind == Kind::Steps {
                        chart.draw_series([Polygon::new(middle.clone(), shade)])?;
                    } else if lines.len() <= most_bands {
                        let band = ends.clone().map(|e| e[0]).chain(ends.rev().map(|e| e[1]));
                        chart.draw_series([Polygon::new(Vec::from_iter(band), shade)])?;
                    } else {
                        let bar = |ends| PathElement::new(ends, colour.mix(0.5).stroke_width(2));
                        chart.draw_series(ends.map(bar))?;
                    }
                    chart
                        .draw_series([PathElement::new(middle.clone(), colour.stroke_width(2))])?;
                }
                let marked = match kind {
                    Kind::Steps => Vec::from_iter(peak(&middle)),
                    // Lines take turns, so that one which lies under another still shows.
                    _ if lines.len() > 2 && middle.len() > 12 => {
                        middle.into_iter().skip(line.style % 3).step_by(3).collect()
                    }
                    _ => middle,
                };
                let marker = |at| EmptyElement::at(at) + Polygon::new(shape.clone(), colour);
                chart.draw_series(marked.into_iter().map(marker))?;
            }
        }
        Ok(())
    }
}
