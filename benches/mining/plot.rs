//! Draws time against size, on logarithmic axes, as SVG.

use itertools::Itertools;

const PANEL: (f64, f64) = (430.0, 330.0);
const LEFT: f64 = 62.0;
const RIGHT: f64 = PANEL.0 - 92.0;
const TOP: f64 = 44.0;
const BOTTOM: f64 = PANEL.1 - 52.0;

/// Each line's name and colour.
const LINES: [(&str, &str); 3] = [("Mangrove", "#00795c"), ("original", "#c2500a"), ("wc -l", "#6b7280")];

pub struct Panel {
    pub title: String,
    pub axis: &'static str,
    /// A size, and the seconds of each of `LINES` that ran at it.
    pub points: Vec<(u64, [Option<f64>; 3])>,
}

pub fn svg(panels: &[Panel]) -> String {
    let (width, height) = (PANEL.0 * panels.len() as f64, PANEL.1);
    let place = |(index, panel): (usize, &Panel)| {
        format!("<g transform='translate({})'>\n{}\n</g>", PANEL.0 * index as f64, panel.marks().join("\n"))
    };
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' width='{width}' \
         font-family='sans-serif' font-size='12' fill='#1f2937'>\n<title>Time to mine a trace</title>\n\
         <rect width='{width}' height='{height}' fill='white'/>\n{}\n</svg>\n",
        panels.iter().enumerate().map(place).join("\n")
    )
}

impl Panel {
    fn marks(&self) -> Vec<String> {
        let sizes = self.points.iter().map(|&(size, _)| (size as f64).log10());
        let times = self.points.iter().flat_map(|(_, times)| times.iter().flatten().map(|time| time.log10()));
        let (Some((first, last)), Some((least, most))) =
            (sizes.minmax().into_option(), times.minmax().into_option())
        else {
            return Vec::new();
        };
        let (least, most) = (least.floor(), most.floor() + 1.0);
        let x = |size: u64| LEFT + ((size as f64).log10() - first) / (last - first) * (RIGHT - LEFT);
        let y = |time: f64| BOTTOM - (time.log10() - least) / (most - least) * (BOTTOM - TOP);
        let text = |x: f64, y: f64, style: &str, words: &str| {
            format!("<text x='{x:.1}' y='{y:.1}' {style}>{words}</text>")
        };

        let mut marks = vec![
            text(LEFT, TOP - 20.0, "font-size='14' font-weight='bold'", &self.title),
            text((LEFT + RIGHT) / 2.0, BOTTOM + 38.0, "text-anchor='middle'", self.axis),
        ];
        for power in least as i32..=most as i32 {
            let (time, height) = (10f64.powi(power), y(10f64.powi(power)));
            let label = if power < 0 { format!("{} ms", time * 1e3) } else { format!("{time} s") };
            marks.push(format!("<path d='M{LEFT} {height:.1}H{RIGHT}' stroke='#e5e7eb'/>"));
            marks.push(text(LEFT - 8.0, height + 4.0, "text-anchor='end'", &label));
        }
        for &(size, _) in &self.points {
            marks.push(text(x(size), BOTTOM + 18.0, "text-anchor='middle'", &abridge(size)));
        }
        for (line, (name, colour)) in LINES.into_iter().enumerate() {
            let points = self.points.iter().filter_map(|&(size, times)| Some((x(size), y(times[line]?))));
            let points = points.collect_vec();
            let Some(&(end_x, end_y)) = points.last() else { continue };
            let path = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).join(" ");
            marks.push(format!("<polyline points='{path}' fill='none' stroke='{colour}' stroke-width='2'/>"));
            let dot =
                |(x, y): &(f64, f64)| format!("<circle cx='{x:.1}' cy='{y:.1}' r='3' fill='{colour}'/>");
            marks.extend(points.iter().map(dot));
            marks.push(text(end_x + 8.0, end_y + 4.0, &format!("fill='{colour}' font-weight='bold'"), name));
        }
        marks
    }
}

/// As in `500k` or `5M`.
pub fn abridge(count: u64) -> String {
    match count {
        1_000_000.. if count.is_multiple_of(100_000) => format!("{}M", count as f64 / 1e6),
        1000.. if count.is_multiple_of(1000) => format!("{}k", count / 1000),
        _ => count.to_string(),
    }
}
