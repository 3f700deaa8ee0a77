import pytest
from PIL import Image

from antehoc import AntehocError
from antehoc.data.boxes import read_boxes
from antehoc.data.readers.sources import read_dataset


@pytest.fixture
def read(tmp_path):
    """Reads a table that lies apart from a data set of one image, which is 200 x 100 once upright."""
    (tmp_path / "data" / "cat").mkdir(parents=True)
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.new("RGB", (100, 200)).save(tmp_path / "data" / "cat" / "a.jpg", exif=turned)

    def read_text(text):
        (tmp_path / "boxes.csv").write_text(text, encoding="utf-8")
        return read_boxes(tmp_path / "boxes.csv", read_dataset(tmp_path / "data"))

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "image,x,y,width,height\ncat/a.jpg,20,10,100,50",
        "\ufeffFile Name;Left;Top;W;H\r\na.JPG;20,0;10,0;100;50\r\n",
        "filename,width,height,class,xmin,ymin,xmax,ymax\ndata/cat/a.jpg,200,100,cat,20,10,120,60",
        "height,width,y,x,image\n50 px,100 px,10,20,cat\\a.jpg\n50,100,10,20,a.jpg",
    ],
)
def test_boxes_are_read_as_people_write_them_in_the_upright_image(read, text):
    (marked,) = read(text)
    assert marked.boxes == ((0.1, 0.1, 0.6, 0.6),) and marked.picture.key


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b.jpg,20,10,100,50", "row 2: b.jpg does not exist"),
        (",20,10,100,50", "row 2: the image cell is empty"),
        ("a.jpg,20,10,,50", "row 2: '' in the column 'width'"),
        ("a.jpg,20,10,10%,50", "not a plain number"),
        ("a.jpg,20,10,0,50", "no area"),
        ("a.jpg,20,10,50,150", "image of 200 x 100"),
        ("a.jpg,0.2,0.1,0.5,0.5", "fractions"),
        ("\n".join(f"{number}.jpg,1,1,9,9" for number in range(201)), "over 200 images"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_box_is_named(read, row, message):
    with pytest.raises(AntehocError, match=message):
        read(f"image,x,y,width,height\n{row}")


def test_a_missing_column_is_named(read):
    with pytest.raises(AntehocError, match="no column 'height'"):
        read("image,x,y,width\na.jpg,1,2,30")
