import java.awt.*;
import java.awt.event.InputEvent;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import javax.swing.*;

public class Window {
    public static void main(String[] args) throws Exception {
        var clicked = new CountDownLatch(1);
        SwingUtilities.invokeAndWait(() -> {
            var button = new JButton("Press");
            button.setBackground(Color.ORANGE);
            button.addActionListener(event -> clicked.countDown());
            var frame = new JFrame();
            frame.add(button);
            frame.setBounds(0, 0, 300, 200);
            frame.setVisible(true);
        });
        var robot = new Robot();
        robot.waitForIdle();
        robot.delay(500);
        System.out.println(robot.getPixelColor(40, 60));
        robot.mouseMove(150, 100);
        robot.mousePress(InputEvent.BUTTON1_DOWN_MASK);
        robot.mouseRelease(InputEvent.BUTTON1_DOWN_MASK);
        System.out.println("clicked: " + clicked.await(20, TimeUnit.SECONDS));
        System.exit(0);
    }
}
