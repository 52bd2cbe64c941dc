"""Goals files: each gives the right positions, or a message that says how to go on."""

import time
from pathlib import Path

import numpy as np
import pytest
from support import cli, refused

from reacher.errors import InputError
from reacher.evaluation import text_table
from reacher.evaluation.goals_file import read_goals

GOALS = [[1.3, 0.75, 0.5], [1.45, -0.25, 0.625]]
FILE = Path("my goals.csv")

MOTIVE = """\
Format Version,1.23,Take Name,reach 2,Capture Frame Rate,120.000000,Export Frame Rate,120.000000,\
Total Frames in Take,4,Rotation Type,Quaternion,Length Units,Millimeters,Coordinate Space,Global

,Type,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body
,Name,Wand,Wand,Wand,Wand,Wand,Wand,Wand,Wand
,ID,1,1,1,1,1,1,1,1
,,Rotation,Rotation,Rotation,Rotation,Position,Position,Position,Mean Marker Error
Frame,Time (Seconds),X,Y,Z,W,X,Y,Z,
0,0.000000,,,,,,,,
1,0.008333,0.1,0.2,0.3,0.9,1300.0,750.0,500.0,0.2
2,0.016667,,,,,,,,
3,0.025000,0.1,0.2,0.3,0.9,1450.0,-250.0,625.0,0.2
"""
VICON = """\
Trajectories
100
,,Ann:thumb,,,Ann:wrist,,,
Frame,Sub Frame,X,Y,Z,X,Y,Z
,,mm,mm,mm,mm,mm,mm
1,0,1,2,3,1300,750,500
2,0,,,,1450,-250,625

"""
VICON_OBJECT = """\
Objects
100
,,Global Angle wand:wand,,,,,
Frame,Sub Frame,RX,RY,RZ,TX,TY,TZ
,,rad,rad,rad,mm,mm,mm
1,0,0.1,0.2,0.3,1300,750,500
2,0,0.1,0.2,0.3,1450,-250,625
"""
QUALISYS_TITLE = """\
NO_OF_FRAMES\t3
NO_OF_CAMERAS\t8
NO_OF_MARKERS\t2
FREQUENCY\t100
DESCRIPTION\t--
TIME_STAMP\t2024-03-01, 10:15:00\t5123.25
DATA_INCLUDED\t3D
MARKER_NAMES\tthumb\twrist
"""
QUALISYS_HEADER = "Frame\tTime\tthumb X\tthumb Y\tthumb Z\twrist X\twrist Y\twrist Z\t\n"
QUALISYS_ROWS = """\
1\t0.00\t1.000\t2.000\t3.000\t1300.000\t750.000\t500.000
2\t0.01\t1.000\t2.000\t3.000\t0.000\t0.000\t0.000
3\t0.02\t1.000\t2.000\t3.000\t1450.000\t-250.000\t625.000
"""
TRC = """\
PathFileType\t4\t(X/Y/Z)\treach.trc
DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits\tOrigDataRate\tOrigDataStartFrame\tOrigNumFrames
100.0\t100.0\t2\t2\tmm\t100.0\t1\t2
Frame#\tTime\tthumb\t\t\twrist\t\t
\t\tX1\tY1\tZ1\tX2\tY2\tZ2

1\t0.00\t1\t2\t3\t1300\t750\t500\t
2\t0.01\t1\t2\t3\t1450\t-250\t625\t
"""
ROSTOPIC = """\
%time,field.header.seq,field.header.frame_id,field.pose.position.x,field.pose.position.y,\
field.pose.position.z,field.pose.orientation.x,field.pose.orientation.y,\
field.pose.orientation.z,field.pose.orientation.w
1700000000000000000,1,map,1.3,0.75,0.5,0,0,0,1
1700000000100000000,2,map,1.45,-0.25,0.625,0,0,0,1
"""
PLOTJUGGLER = """\
__time,/cmd/linear/x,/cmd/linear/y,/cmd/linear/z,/tip/position/x,/tip/position/y,/tip/position/z
0.00,0.1,0,0,,,
0.01,,,,1.3,0.75,0.5
0.02,,,,1.45,-0.25,0.625
"""
TUM = """\
# ground truth trajectory
# file: 'reach.bag'
# timestamp tx ty tz qx qy qz qw
1305031098.6659 1.3 0.75 0.5 0 0 0 1
1305031098.6758 1.45 -0.25 0.625 0 0 0 1
"""


def read(text, encoding="utf-8", **options):
    FILE.write_bytes(text.encode(encoding))
    return read_goals(FILE, **options)


def refusal(text, **options):
    with pytest.raises(InputError) as caught:
        read(text, **options)
    return str(caught.value)


def under(header, row="{},{},{}", scale=1):
    """GOALS as the rows under `header`."""
    rows = (row.format(*(f"{value * scale:g}" for value in goal)) for goal in GOALS)
    return "\n".join([header, *rows, ""])


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z\n1.3,0.75,0.5\n1.45,-0.25,0.625\n",
        "1.3,0.75,0.5\n1.45,-0.25,0.625",
        "\ufeffX;Y;Z\r\n1,3;0,75;0,5\r\n;;\r\n\r\n1,45;-0,25;0,625\r\n",
        'x,y,z\n"1,3","0,75","0,5"\n"1,45","-0,25","0,625"\n',
        "Händé, day 2,,\n\nx (m), y (m), z (m),\n1.3, 0.75, 0.5,\n1.45, −0.25, 6.25E-01,\n",
        "time\tz_m\tx_m\ty_m\tnote\n0\t0.5\t1.3\t0.75\ta, b\n1\t0.625\t1.45\t-0.25\n",
        ",hand_x,hand_y,hand_z\n0,1.3,0.75,0.5\n1,1.45,-0.25,0.625\n",
        "sep=;\nx;y;z\n1.3;0.75;0.5\n1.45;-0.25;0.625\n",
        "1,3;0,75;0,5\n1,45;-0,25;0,625\n",
        "x,y,z\r1.3,0.75,0.5\r1.45,-0.25,0.625\r",
        'x,y,z,note\n1.3,0.75,0.5,"two\nlines, 3"\n1.45,-0.25,0.625,a 5" tray\n',
        "name,x,y,z\n#1,1.3,0.75,0.5\n# 2,1.45,-0.25,0.625\n",
        "who,x,y,z\nAnn,1.3,0.75,0.5\nMax,1.45,-0.25,0.625\n",
        under("filter,x,y,z", "mean,{},{},{}"),
        under("name,x,y,z", '"left\ntray",{},{},{}'),
        under("x,y,z,", "{},{},{},unnamed"),
        under("#,x,y,z,note", "1,{},{},{}"),
        under("# x y z", "1 {} {} {}"),
        under("x (m)  y (m)  z (m)", " {}  {}\t{}"),
        under('"x\n(m)","y\n(m)","z\n(m)"'),
        under("Goals as x, y, z\nz,y,x", "{2},{1},{0}"),
        under("Tolerance 5 cm, by MM on dd/mm/yyyy\nMarker size (mm),14\nx,y,z"),
        under("Force study,day 2\nx,y,z,width (mm)", "{},{},{},12"),
        under("Errors in mm\nx (m),y (m),z (m)"),
        under("x,y,z,hand_x,hand_y,hand_z", "{},{},{},1,1,1"),
        under("vel_x,vel_y,vel_z,px,py,pz", "0,0,0,{},{},{}"),
        under("vx,vy,vz,PosX,PosY,PosZ", "0,0,0,{},{},{}"),
        under("X',Y',Z',X,Y,Z", "0,0,0,{},{},{}"),
        under("x (m/s),y (m/s),z (m/s),x_pos,y_pos,z_pos", "0,0,0,{},{},{}"),
        under("Rotation,,,Position,,\nx,y,z,x,y,z", "0,0,0,{},{},{}"),
        under("/t,/tip/x,/tip/y,/tip/z", "0,{},{},{}"),
    ],
)
def test_goal_files_as_spreadsheets_save_them(text):
    assert read(text).points.tolist() == GOALS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,z\n1,1,1\n\n1,oops,1\n", "line 4: y must be a number, not 'oops'"),
        ("x,y,z\n1,1\n", "line 2: z must be a number"),
        ("x,y,z\n1,nan,1\n", "line 2"),
        ("x,y,z\n1,3,0,75,0,5\n", "line 2: 6 values for 3 columns"),
        ("x,y,z\n130,75,50\n", "line 2: x is 130; positions are in metres"),
        ("1.3,O.75,0.5\n1,1,1\n", "line 1"),
        ("1,1,1\nx,y,z\n1,1,1\n", "line 2"),
        ("left_x,right_x,y,z\n1,1,1,1\n", "1 (left_x), 2 (right_x)"),
        ("x,y,z\n", "no goals"),
        ("", "expected a header"),
        ("x,y,z\ntbd,tbd,tbd\n1,1,1\n", "line 2: x must be a number"),
        ("name,x,y,z\na,1,1,1\nb,,,\n", "line 3: x must be a number"),
        ("t,x,y,z\n0,1,1,1\n1,1,,1\n", "line 3: y must be a number"),
        ("x,y,z\n1,1,1\n#N/A,#N/A,#N/A\n", "line 3"),
        ("x y z t\n1 1 1 0\n1 1 0\n", "line 3: 3 values for 4 columns"),
        ('x,y,z,n\n1,1,1,"a\n1,2,1,b\n', "line 2: a quote is not closed"),
        ('x,y,z,n\n1,1,1,a\n1,2,1,"\n1,3,1,"\n1,4,1,b\n', "line 3: a quote is not closed"),
        pytest.param('x,y,z,n\n1,1,1,"a\n' + "1,2,1,b\n" * 20_000, "line 2: a quote", id="long"),
        ("n,x,y,z\na,1,1,1\nb,2,2,2\nAverage,1.5,1.5,1.5\n", "line 4: 'average' looks like a"),
        ("n,x,y,z\nTotal:,6,6,6\na,3,3,3\nb,3,3,3\n", "line 2: 'total' looks like a summary"),
        ("x;y;z;n\n1;2;1;\n2;1;2;\n2;2;2;Max\n", "line 4: 'max' looks like a summary"),
        ("n,x,y,z\na,1,1,1\nb,2,2,2\nMean of both,1.5,1.5,1.5\n", "line 4"),
        ("PK\x03\x04\x00\x00", "save it as CSV"),
    ],
)
def test_a_row_that_cannot_be_read_is_named(text, message):
    FILE.write_text(text)
    assert message in " ".join(refused("eval", "scripted", "--goals", FILE).split())


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("header", ["x y z t", "x,y,z,t", "run 1 of 2 at 100 Hz\nx, y, z, t"])
def test_numpy_headers_line_up_with_their_columns(header, delimiter):
    rows = np.column_stack([GOALS, [0, 0.1]])
    np.savetxt(FILE, rows, delimiter=delimiter, header=header, footer="the end")
    goals = read_goals(FILE)
    assert (goals.points.tolist(), goals.columns) == (GOALS, ("1 (x)", "2 (y)", "3 (z)"))


@pytest.mark.parametrize(
    ("text", "options", "first_column", "unit", "gaps"),
    [
        (MOTIVE, {}, "7 (Rigid Body Wand Position X)", "mm", 2),
        (MOTIVE, {"columns": "position x,Position Y,Wand Position Z"}, "7 (", "mm", 2),
        (VICON, {"columns": "6,7,8"}, "6 (Ann:wrist X)", "mm", 0),
        (VICON_OBJECT, {}, "6 (", "mm", 0),
        (
            QUALISYS_TITLE + QUALISYS_HEADER + QUALISYS_ROWS,
            {"columns": "wrist X,wrist Y,wrist Z", "unit": "mm"},
            "6 (wrist X)",
            "mm",
            1,
        ),
        (QUALISYS_TITLE + QUALISYS_ROWS, {"columns": [6, 7, 8], "unit": "mm"}, "6", "mm", 1),
        (TRC, {"columns": "X2,Y2,Z2"}, "6 (wrist X2)", "mm", 0),
        (ROSTOPIC, {}, "4 (field.pose.position.x)", "m", 0),
        (PLOTJUGGLER, {}, "5 (/tip/position/x)", "m", 1),
        (TUM, {}, "2 (tx)", "m", 0),
        (under("0,1,2"), {"columns": "1,2,3"}, "1 (0)", "m", 0),
        (under("x,y,z\nahead,left,up"), {"columns": "x,y,z"}, "1 (x)", "m", 0),
        (under("a,b,c\ncm,cm,cm", scale=100), {"columns": "a,b,c"}, "1 (a)", "cm", 0),
        (under("x_mm,y_mm,z_mm", scale=1000), {"columns": "x,y,z"}, "1 (x_mm)", "mm", 0),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_exports_of_recordings(text, options, first_column, unit, gaps):
    goals = read(text, **options)
    assert (goals.points.tolist(), goals.unit, goals.gaps) == (GOALS, unit, gaps)
    assert goals.columns[0].startswith(first_column)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VICON, "--columns 6,7,8 for Ann:wrist X (mm), Ann:wrist Y (mm)"),
        (TRC, "--columns 3,4,5 for thumb X1"),
        (QUALISYS_TITLE + QUALISYS_ROWS, "6 (1300.000)"),
        (under("X,Y,Z,W,X,Y,Z", "0,0,0,1,{},{},{}"), "--columns 5,6,7"),
        (under("x,y,z,w,pos_x,pos_y,pos_z", "0,0,0,1,{},{},{}"), "--columns 5,6,7"),
        (under("vel_x,vel_y,vel_z"), "--columns 1,2,3"),
        (under("pos_x,pos_y,vel_z"), "--columns 1,2,3"),
        (under("a_x,a_y,a_z"), "--columns 1,2,3"),
        (under("x (yd),y (yd),z (yd)"), "--columns 1,2,3"),
        (under("Fx,Fy,Fz,Tx,Ty,Tz", "0,0,0,{},{},{}"), "--columns 4,5,6"),
        (under(",Velocity,,\nt,x,y,z", "0,{},{},{}"), "--columns 2,3,4"),
        (under("ahead,left,up"), "1 (ahead), 2 (left), 3 (up)"),
        (under("0,1,2"), "--columns X,Y,Z"),
        ("0 1.3 0.75 0.5\n", "2 (1.3), 3 (0.75), 4 (0.5)"),
    ],
    ids=lambda value: value[:12],
)
def test_columns_in_doubt_are_listed_with_their_numbers(text, message):
    assert message in refusal(text)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("x (cm),y (cm),z (cm)", "{},{},{}"),
        ("x/cm,y/cm,z/cm", "{},{},{}"),
        ("pos_cm_x,pos_cm_y,pos_cm_z", "{},{},{}"),
        ("X in centimetres,Y in centimetres,Z in centimetres", "{},{},{}"),
        ("x,y,z\n[cm],[cm],[cm]", "{},{},{}"),
        ("# x y z\n# cm cm cm", "{} {} {}"),
        ("Units: cm\nx,y,z", "{},{},{}"),
        ("x,y,z,unit", "{},{},{},cm"),
    ],
)
def test_a_stated_unit_is_used_and_cannot_be_contradicted(header, row):
    text = under(header, row, scale=100)
    assert read(text).points.tolist() == read(text, unit="cm").points.tolist() == GOALS
    assert "says that it is in cm; drop --unit m" in refusal(text, unit="m")


@pytest.mark.parametrize(
    "header",
    [
        "Steps in cm\nx,y,z",
        "Day 2 (cm),,\nx,y,z",
        "# CENTIMETERS\n# x y z",
        ",Tray [cm]\nx,y,z",
        "x,y,z (cm)",
        "x,y,z,all in cm",
    ],
)
def test_a_unit_in_looser_words_needs_confirming(header):
    text = f"{header}\n1,-2,4\n"
    for unit in (None, "m", "mm"):
        assert "give --unit cm" in refusal(text, unit=unit)
    goals = read(text, unit="cm", offset="1,0.5,-1")
    assert goals.points == pytest.approx(np.array([[1.01, 0.48, -0.96]]))
    assert (goals.unit, goals.offset) == ("cm", (1, 0.5, -1))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x (in),y (in),z (in)\n1,1,1", {"columns": "1,2,3"}, "are in in"),
        ("x (m),y (m),z (mm)\n1,1,1", {}, "are in m and mm"),
        ("x,y,z,unit\n1,1,1,m\n1,1,1,cm", {}, "are in cm and m"),
        ("All in inches\nx,y,z\n1,1,1", {}, "convert it"),
        ('x,y,z\n"1,300",750,500', {"unit": "mm"}, "line 2: 1,300 may have"),
        ("x;y;z\n1.300;750,5;500", {"unit": "mm"}, "line 2: 1.300 may have"),
        ("x,y,z\n1,1,1", {"offset": [1300, 0, 0]}, "at 1301 m"),
        ("x,y,z\n1,1,1", {"offset": "1,2"}, "--offset takes three"),
        ("x,y,z\n1,1,1", {"offset": "1,2,nan"}, "--offset takes three"),
        ("x,y,z\n1,1,1", {"unit": "ft"}, "m, cm or mm"),
        ("x,y,z\n1,1,1", {"columns": "x,y"}, "--columns takes three"),
        ("x,y,z\n1,1,1", {"columns": "0,1,2"}, "columns 1 to 3, not 0"),
        ("x,y,z\n1,1,1", {"columns": "x,1,z"}, "three different"),
        ("x,y,z\n1,1,1", {"columns": "x,y,up"}, "no column 'up'; it has 1 (x), 2 (y), 3 (z)"),
        ("a,1,oops,1\nb,1,1,1", {"columns": "2,3,4"}, "line 1: y must be a number"),
        ("a,b,c\n1,3,0,7,0,5", {"columns": "1,2,3"}, "6 values for 3 columns"),
        pytest.param(MOTIVE, {"columns": "X,Y,Z"}, "or 7 (Rigid Body Wand Position X)", id="twice"),
    ],
)
def test_bad_options_and_units_are_refused(text, options, message):
    assert message in refusal(text, **options)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8", "utf-8-sig"])
def test_excels_encodings(encoding):
    goals = read(under("Höhe;Länge;Maß", "{2};{0};{1}"), encoding, columns="Länge,Maß,Höhe")
    assert goals.points.tolist() == GOALS
    assert read("1,1,1", encoding).points.tolist() == [[1, 1, 1]]


def test_the_rows_that_eval_writes_read_back():
    FILE.write_text(under("x,y,z"))
    cli("eval", "scripted", "--goals", FILE, "--out", "rows.csv")
    assert read_goals(Path("rows.csv")).points.tolist() == GOALS


def test_time_grows_in_step_with_the_rows():
    def seconds(rows):
        start = time.process_time()
        assert (
            len(read("n,x,y,z\n" + "Max,1,2,3\na,2,1,1\nb,1,1,2\nc,1,1,1\n" * rows).points)
            == 4 * rows
        )
        return time.process_time() - start

    assert seconds(20_000) < 30 * seconds(2_000)


def test_the_row_limit_leaves_out_the_header(monkeypatch):
    monkeypatch.setattr(text_table, "MAX_ROWS", 2)
    assert read(under("Title\nx,y,z")).points.tolist() == GOALS
    assert "the limit is 2 rows" in refusal(under("x,y,z\n1,1,1"))
