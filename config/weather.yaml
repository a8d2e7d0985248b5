# The weather paper's method (Ding, Qiu and Wu), on simulated days. As in the paper, what the early days
# show does not hold on the later ones, and the run says so. See docs/weather.md.
source:
  path: data/weather-simulated.csv

columns:
  date: {type: time}
  aqi: {bins: {edges: [50, 100, 150, 200, 250], closed: right}}
  pressure: {bins: {edges: [1010, 1015, 1020, 1025, 1030], closed: right}}
  humidity: {bins: {edges: [20, 40, 60, 80], closed: right}}

target: weather

mining:
  per: weather
  min_support: 0.1
  min_confidence: 0.1
