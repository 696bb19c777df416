// `dlc report`: one page that shows what the compiler made of a model.

#include "Commands.h"
#include "Plan.h"
#include "Progress.h"
#include "dlc/Support/Embed.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"

using namespace dlc;
using namespace dlc::tool;
using llvm::formatv;

DLC_EMBED(dlcReportStyle, DLC_REPORT_STYLE)

/// More make a graph that nobody can read.
static constexpr size_t maxBoxes = 80;

namespace {

class Page {
public:
  Page(const Plan &plan, const Profile &profile, llvm::raw_ostream &os)
      : plan(plan), profile(profile), os(os), total(profile.totalMicroseconds),
        slowest(profile.sortLaunches()) {}

  void writeSlowest();
  void writeKernels();
  void writeGraph(StringRef graphviz, Workspace &workspace);
  void writeRoofline(const Roofline &roofline);
  void writeArena();

private:
  std::string summarizeNodes(const Profile::Launch &launch,
                             size_t length) const;
  void writeDot(llvm::raw_ostream &dot);
  void beginPlot(StringRef across, StringRef up);
  /// Positions are shares of the plot's width and height.
  void addTick(bool isAcross, double position, const Twine &label);
  static double getX(double share) { return 90 + 1000 * share; }
  static double getY(double share) { return 360 - 350 * share; }

  const Plan &plan;
  const Profile &profile;
  llvm::raw_ostream &os;
  double total;
  std::vector<Profile::Launch> slowest;
};

} // namespace

/// Text from the model, as HTML that Graphviz takes too.
static std::string escape(StringRef text) {
  std::string escaped;
  for (char c :
       llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text)) {
    if (StringRef("&<>\"'[]").contains(c))
      escaped += formatv("&#{0};", static_cast<int>(c));
    else
      escaped += c == '\\' || (c >= 0 && c < ' ') ? '?' : c;
  }
  return escaped;
}

/// The end of the first node's name, which tells most, and a count of the rest.
std::string Page::summarizeNodes(const Profile::Launch &launch,
                                 size_t length) const {
  ArrayRef<std::string> nodes = plan.launches[launch.number].nodes;
  if (nodes.empty())
    return "";
  StringRef first = nodes.front();
  return (first.size() > length ? "…" : "") + escape(first.take_back(length)) +
         (nodes.size() > 1 ? formatv(" +{0}", nodes.size() - 1).str() : "");
}

void Page::writeSlowest() {
  constexpr size_t shown = 10;
  auto writeTime = [&](double microseconds, double longest) {
    os << formatv("<td class=number>{0:f1}<td class=number>{1:p1}<td class=bar>"
                  "<div style='width:{2:p1}'></div>\n",
                  microseconds, microseconds / total, microseconds / longest);
  };
  constexpr StringRef timeHeadings =
      "<th class=number>Time (µs)<th class=number>Share<th>";
  os << "<h2>The slowest kernels</h2><table><tr><th>Kernel<th>Nodes"
     << timeHeadings;
  for (const Profile::Launch &launch : ArrayRef(slowest).take_front(shown)) {
    os << formatv("<tr><td><a href=#launch{0}>{1}</a><td>{2}", launch.number,
                  escape(launch.kernel), summarizeNodes(launch, 56));
    writeTime(launch.microseconds, slowest.front().microseconds);
  }
  os << "</table><h2>Time by kind</h2><table><tr><th>Kind<th "
        "class=number>Launches"
     << timeHeadings;
  std::vector<Profile::Kind> kinds = profile.sumByKind();
  for (const Profile::Kind &kind : kinds) {
    os << formatv("<tr><td>{0}<td class=number>{1}", escape(kind.name),
                  kind.launches);
    writeTime(kind.microseconds, kinds.front().microseconds);
  }
  os << "</table>\n";
}

void Page::writeKernels() {
  os << "<h2>All kernels</h2><p>Each launch, the slowest first.</p><div "
        "class=scroll><table><tr><th>Launch<th>Kernel"
        "<th>Time (µs)<th>Share<th>GFLOP/s<th>GB/s<th>Loops and "
        "schedule<th>Nodes";
  for (const Profile::Launch &launch : slowest)
    os << formatv(
        "\n<tr id=launch{0}><td class=number>{0}<td>{1}<td class=number>{2:f1}"
        "<td class=number>{3:p1}<td class=number>{4:f1}<td class=number>{5:f1}"
        "<td class=small>{6}<td class=small>{7}",
        launch.number, escape(launch.kernel), launch.microseconds,
        launch.microseconds / total, launch.gigaflopsPerSecond,
        launch.gigabytesPerSecond,
        llvm::join(
            llvm::map_range(plan.launches[launch.number].schedules, escape),
            "<br>"),
        escape(launch.nodes));
  os << "</table></div>\n";
}

/// Quick kernels are left out, and their edges pass through.
void Page::writeDot(llvm::raw_ostream &dot) {
  dot << "digraph kernels { ranksep=0.2; edge [color=\"#66727f\", "
         "arrowsize=0.7];"
         "node [shape=box, height=0.3, margin=\"0.2,0.04\", "
         "style=\"rounded,filled\", "
         "fontname=Helvetica, fontsize=10];\n";
  double least = slowest.size() > maxBoxes ? slowest[maxBoxes].microseconds : 0;
  std::map<size_t, std::set<size_t>> boxes;
  for (const Profile::Launch &launch : profile.launches) {
    std::set<size_t> sources;
    for (size_t source : plan.launches[launch.number].sources)
      sources.insert(boxes[source].begin(), boxes[source].end());
    if (launch.microseconds <= least) {
      // Only the latest, or else a residual stream would join every box.
      if (!sources.empty())
        boxes[launch.number] = {*sources.rbegin()};
      continue;
    }
    boxes[launch.number] = {launch.number};
    dot << formatv("{0} [href=\"#launch{0}\", fillcolor=\"0.06 {1:f2} 1\", "
                   "label=<{2:p1} <b>{3}</b><br/>{4}>];\n",
                   launch.number,
                   0.6 * launch.microseconds / slowest.front().microseconds,
                   launch.microseconds / total, escape(launch.kernel),
                   summarizeNodes(launch, 44));
    for (size_t source : sources)
      dot << source << " -> " << launch.number << ";\n";
  }
  dot << "}\n";
}

void Page::writeGraph(StringRef graphviz, Workspace &workspace) {
  std::string source = workspace.add("graph.dot"),
              drawing = workspace.add("graph.svg");
  orRefuse(
      writeOutputFile(source, [&](llvm::raw_ostream &dot) { writeDot(dot); }));
  if (llvm::sys::ExecuteAndWait(graphviz,
                                {"dot", "-Tsvg", source, "-o", drawing}) != 0)
    refuse("Graphviz could not lay out the graph");
  auto file =
      orRefuse(llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(drawing)));
  StringRef svg = file->getBuffer();
  os << "<h2>Graph</h2><p>Each box is a kernel, with the first of the nodes "
        "that "
        "are fused into it. The darker, the slower. "
     << (slowest.size() > maxBoxes
             ? formatv("Only the {0} slowest are shown.", maxBoxes).str()
             : "")
     << "</p><div class=scroll>" << svg.substr(svg.find("<svg")) << "</div>\n";
}

void Page::beginPlot(StringRef across, StringRef up) {
  os << formatv("<svg class=plot viewBox='0 0 1120 410'>"
                "<text x=580 y=402 text-anchor=middle>{0}</text>"
                "<text transform='rotate(-90)' x=-185 y=14 "
                "text-anchor=middle>{1}</text>\n",
                across, up);
}

void Page::addTick(bool isAcross, double position, const Twine &label) {
  double x = getX(isAcross ? position : 0), y = getY(isAcross ? 0 : position);
  os << formatv("<line class=grid x1={0} y1={1} x2={2} y2={3} />"
                "<text x={4} y={5} text-anchor={6}>{7}</text>\n",
                x, y, isAcross ? x : getX(1), isAcross ? getY(1) : y,
                isAcross ? x : x - 6, y + (isAcross ? 17 : 4),
                isAcross ? "middle" : "end", label.str());
}

void Page::writeRoofline(const Roofline &roofline) {
  double peak = roofline.flopsPerSecond / 1e9,
         bandwidth = roofline.bytesPerSecond / 1e9;
  os << formatv(
      "<h2>Roofline</h2><p>The roof is this machine's {0:f0} GFLOP/s, and "
      "{1:f0} GB/s from "
      "main memory; a kernel whose data is in cache can be above the slope. "
      "A circle's area is its share of the time.</p>",
      peak, bandwidth);
  beginPlot("Arithmetic intensity (FLOPs per byte)", "Speed (GFLOP/s)");
  constexpr int firstPower = -2, decadesAcross = 5, decadesUp = 4;
  int topPower = static_cast<int>(std::ceil(std::log10(peak * 1.2)));
  auto across = [](double x) {
    return std::clamp((std::log10(x) - firstPower) / decadesAcross, 0., 1.);
  };
  auto up = [&](double y) {
    return std::clamp(1 + (std::log10(y) - topPower) / decadesUp, 0., 1.);
  };
  auto spell = [](double number) {
    return formatv("{0}", llvm::format("%g", number)).str();
  };
  for (int i : llvm::seq_inclusive(0, decadesAcross))
    addTick(true, 1. * i / decadesAcross, spell(std::pow(10, firstPower + i)));
  for (int i : llvm::seq_inclusive(0, decadesUp))
    addTick(false, 1. * i / decadesUp,
            spell(std::pow(10, topPower - decadesUp + i)));
  double least = std::max(std::pow(10, firstPower),
                          std::pow(10, topPower - decadesUp) / bandwidth);
  os << formatv("<path class=roof d='M{0},{1} L{2},{3} H{4}' />\n",
                getX(across(least)), getY(up(least * bandwidth)),
                getX(across(peak / bandwidth)), getY(up(peak)), getX(1));
  os << formatv("<text x={0} y={1} text-anchor=end>peak of arithmetic</text>"
                "<text x={2} y={3} text-anchor=end>main memory</text>\n",
                getX(1), getY(up(peak)) - 8,
                getX(across(peak / bandwidth / 30)) - 12, getY(up(peak / 30)));

  constexpr size_t maxLabels = 6;
  SmallVector<std::pair<double, double>> labels;
  for (const Profile::Launch &launch : slowest) {
    if (launch.gigaflopsPerSecond == 0)
      continue;
    double x = getX(
               across(launch.gigaflopsPerSecond / launch.gigabytesPerSecond)),
           y = getY(up(launch.gigaflopsPerSecond)),
           radius = 2 + 30 * std::sqrt(launch.microseconds / total);
    os << formatv("<a href=#launch{0}><circle cx={1} cy={2} r={3}><title>{4}: "
                  "{5}</title></circle></a>\n",
                  launch.number, x, y, radius, escape(launch.kernel),
                  escape(launch.nodes));
    if (labels.size() == maxLabels)
      continue;
    // Below the circle, and below any label that is in the way.
    double line = y + radius + 28;
    while (llvm::any_of(labels, [&](auto other) {
      return std::abs(other.first - x) < 90 &&
             std::abs(other.second - line) < 15;
    }))
      line += 15;
    labels.emplace_back(x, line);
    os << formatv(
        "<line class=leader x1={0} y1={1} x2={0} y2={2} />"
        "<text class=label x={0} y={3} text-anchor=middle>{4}</text>\n",
        x, y + radius, line - 11, line, escape(launch.kernel));
  }
  os << "</svg>\n";
}

void Page::writeArena() {
  // When each launch starts, as a share of the run.
  std::vector<double> starts(plan.launches.size() + 1);
  for (const Profile::Launch &launch : profile.launches)
    starts[launch.number + 1] = launch.microseconds / total;
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  double top = 0, sum = 0;
  for (const Plan::Buffer &buffer : plan.buffers) {
    top = std::max(top, static_cast<double>(buffer.offset + buffer.bytes));
    sum += static_cast<double>(buffer.bytes);
  }
  os << formatv("<h2>Memory</h2><p>{0} intermediate tensors of {1} share {2}. "
                "Each box is one, from its "
                "first use to its last.</p>",
                plan.buffers.size(), formatBytes(sum), formatBytes(top));
  if (top == 0)
    return;
  beginPlot("Time within a run (ms)", "Place in the arena");
  for (double share : {0., .25, .5, .75, 1.}) {
    addTick(true, share, formatv("{0:f3}", share * total / 1e3));
    addTick(false, share, formatBytes(share * top));
  }
  for (const Plan::Buffer &buffer : plan.buffers) {
    double left = getX(starts[buffer.first]),
           low = getY(static_cast<double>(buffer.offset) / top);
    double high = getY(static_cast<double>(buffer.offset + buffer.bytes) / top);
    os << formatv(
        "<a href=#launch{0}><rect x={1} y={2} width={3} height={4}><title>{5}, "
        "launches {0} to {6}</title></rect></a>\n",
        buffer.first, left, high, getX(starts[buffer.last + 1]) - left,
        low - high, formatBytes(static_cast<double>(buffer.bytes)),
        buffer.last);
  }
  os << "</svg>\n";
}

mlir::LogicalResult dlc::tool::writeReport(CompileOptions options,
                                           BenchOptions running) {
  std::string page = options.output;
  if (!StringRef(page).ends_with_insensitive(".html"))
    refuse("name the page to write, as in -o report.html");
  auto graphviz = llvm::sys::findProgramByName("dot");
  if (!graphviz)
    refuse("a report needs the program dot; install the package graphviz");

  Workspace workspace;
  orRefuse(workspace.openTemporary());
  running.library = options.output = workspace.add("model.so");
  running.profile = true;
  MLIRContext context;
  mlir::OwningOpRef<mlir::ModuleOp> planned;
  options.onProgram = [&](mlir::ModuleOp module) { planned = module.clone(); };
  {
    Progress progress;
    options.onPhase = [&](StringRef phase) { progress.setPhase(phase); };
    if (failed(compile(options, context)))
      return failure();
  }

  std::string summary;
  llvm::raw_string_ostream printed(summary);
  Profile profile = *benchLibrary(running, printed);
  llvm::StringMap<int64_t> sizes;
  auto library = loader::Library::load(running.library);
  auto infos = library->getInputs(running.findFunction(*library));
  for (auto [info, tensor] :
       llvm::zip_equal(infos, gatherInputs(infos, running)))
    for (auto [name, size] : llvm::zip(info.dim_names, tensor.shape))
      if (name)
        sizes[name] = size;
  Plan plan(*planned, sizes);

  std::string html;
  llvm::raw_string_ostream os(html);
  os << formatv("<!DOCTYPE html><html lang=en><meta "
                "charset=utf-8><title>{0}</title><style>{1}</style>"
                "<h1>{0}</h1><pre>",
                escape(llvm::sys::path::filename(options.model)),
                dlcReportStyle());
  for (StringRef line :
       llvm::split(StringRef(summary).split("\n\n").first, '\n'))
    os << escape(line) << '\n';
  os << "a library of "
     << formatBytes(
            static_cast<double>(std::filesystem::file_size(running.library)))
     << ", with " << profile.launches.size() << " launches in a run</pre>\n";
  Page writer(plan, profile, os);
  writer.writeSlowest();
  if (profile.roofline)
    writer.writeRoofline(*profile.roofline);
  writer.writeArena();
  writer.writeGraph(*graphviz, workspace);
  writer.writeKernels();
  orRefuse(
      writeOutputFile(page, [&](llvm::raw_ostream &file) { file << html; }));
  llvm::outs() << "wrote " << page << '\n';
  return success();
}
